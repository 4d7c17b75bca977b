#include "session/trace/pt/recording.h"

enum info_word {
    INFO_PMU_TYPE,
    INFO_TIME_SHIFT,
    INFO_TIME_MULTIPLIER,
    INFO_TIME_ZERO,
    INFO_TIME_IS_VALID,
    INFO_TSC_BIT,
    INFO_NO_RETURN_COMPRESSION_BIT,
    INFO_SWITCH_KIND,
    INFO_SNAPSHOTS,
    INFO_PER_CPU,
    INFO_REQUIRED_WORDS,
    INFO_MTC_BIT = INFO_REQUIRED_WORDS,
    INFO_MTC_PERIOD_BITS,
    INFO_TSC_PER_CTC_NUMERATOR,
    INFO_TSC_PER_CTC_DENOMINATOR,
    INFO_CYC_BIT,
    INFO_MAX_NON_TURBO_RATIO,
    INFO_KNOWN_WORDS,
};

enum {
    CONFIG_PASS_THROUGH = 1 << 0, /* without it, the kernel turns branch tracing on by itself */
    CONFIG_BRANCHES = 1 << 13,
    SWITCHES_BY_TRACEPOINT = 1,
};

static bool all_events_have_time(const struct header *header)
{
    vec_each(event, &header->events)
        if (!event_samples(*event, PERF_SAMPLE_TIME))
            return false;
    return true;
}

int pt_recording_parse(struct aux_trace *trace, struct cursor info, struct pt_recording *recording)
{
    const struct header *header = trace->feed->header;
    uint64_t words[INFO_KNOWN_WORDS];

    if (cursor_left(&info) < INFO_REQUIRED_WORDS * sizeof(uint64_t))
        return failure(EBADMSG, "the AUXTRACE_INFO record is too short for Intel PT");
    for (size_t i = 0; i < INFO_KNOWN_WORDS; i++)
        words[i] = cursor_u64(&info);

    const struct event *tracer = NULL;
    vec_each(event, &header->events)
        if (!tracer && (*event)->attr.type == words[INFO_PMU_TYPE])
            tracer = *event;
    if (!tracer)
        return failure(EBADMSG, "it has Intel PT data, but no event that made it");

    uint64_t config = tracer->attr.config;
    uint64_t period_bits = words[INFO_MTC_PERIOD_BITS];
    const char *arch = header_string(header, FEATURE_ARCH);
    *recording = (struct pt_recording){
        .clock = {(uint32_t)words[INFO_TSC_PER_CTC_NUMERATOR],
                  (uint32_t)words[INFO_TSC_PER_CTC_DENOMINATOR],
                  period_bits ? (config & period_bits) >> __builtin_ctzll(period_bits) & 15 : 0,
                  (uint8_t)words[INFO_MAX_NON_TURBO_RATIO]},
        .conversion = {words[INFO_TIME_ZERO], (uint32_t)words[INFO_TIME_MULTIPLIER],
                       words[INFO_TIME_SHIFT] & 63},
        .has_branches = !(config & CONFIG_PASS_THROUGH) || config & CONFIG_BRANCHES,
        .kernel_start = arch[0] == 'i' ? 0xc0000000 : UINT64_C(1) << 63,
    };
    trace->tracer = tracer;
    trace->is_timed =
        words[INFO_TIME_IS_VALID] && config & words[INFO_TSC_BIT] && all_events_have_time(header);
    trace->is_per_cpu = words[INFO_PER_CPU];
    trace->has_snapshots = words[INFO_SNAPSHOTS];
    return words[INFO_SWITCH_KIND] == SWITCHES_BY_TRACEPOINT
               ? schedule_find_switch_event(&trace->schedule, header)
               : 0;
}

uint64_t ns_to_ticks(const struct tsc_conversion *conversion, uint64_t ns)
{
    return conversion->multiplier
               ? (uint64_t)(((__uint128_t)ns << conversion->shift) / conversion->multiplier)
               : 0;
}

/* Two snapshots overlap if the earlier ends with what the later has from its first PSB on. */
ssize_t pt_find_overlap(struct trace_span *earlier, const struct trace_span *later)
{
    enum {
        MAX_PADDING = 7
    };
    struct pt_input first = {later, later, later->bytes};
    struct pt_input candidate = {earlier, earlier, earlier->bytes};

    if (!pt_input_find_psb(&first))
        return -1;
    for (; pt_input_find_psb(&candidate); pt_input_skip(&candidate, PT_PSB_SIZE)) {
        size_t left = pt_input_left_in_span(&candidate);
        size_t limit = MIN(left, pt_input_left_in_span(&first));
        size_t same = 0;

        while (same < limit && candidate.next[same] == first.next[same])
            same++;

        size_t end = same;
        while (end < left && end - same < MAX_PADDING && !candidate.next[end])
            end++;
        if (end == left) {
            earlier->size -= left - same;
            return first.next - later->bytes + (ssize_t)same;
        }
    }
    return -1;
}

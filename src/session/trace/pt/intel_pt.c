/* Intel PT's row in the table of trace decoders: its settings, its events and its sources. */
#include "decode/pt/settings.h"
#include "session/session_state.h"
#include "session/trace/pt/synthesizer.h"

struct pt_source {
    struct trace_source source;
    struct queue_code code;
    struct pt_segments segments;
    struct pt_synthesizer synthesizer;
    const struct flow_event *next;
    const struct flow_event *end;
};

enum {
    CONFIG_PASS_THROUGH = 1 << 0, /* without it, the kernel turns branch tracing on by itself */
    CONFIG_POWER_EVENTS = 1 << 4,
    CONFIG_BRANCHES = 1 << 13,
    SWITCHES_BY_TRACEPOINT = 1,
    BUS_HZ = 100000000,
};

static const uint64_t CONFIG_EVENT_TRACE = UINT64_C(1) << 31;

static bool all_events_have_time(const struct header *header)
{
    vec_each(event, &header->events)
        if (!event_samples(*event, PERF_SAMPLE_TIME))
            return false;
    return true;
}

static int add_synthetic_events(struct pt_trace *pt, struct perf_event_attr attr)
{
    const struct itrace_options *options = &pt->aux->options;
    const uint64_t config = pt->aux->tracer->attr.config;
    const bool tells_sleep = options->power_events && config & CONFIG_POWER_EVENTS;
    const struct {
        enum synthetic_kind kind;
        bool is_wanted;
        const char *name;
    } kinds[] = {
        {SYNTHETIC_PTWRITE, options->ptwrites, "ptwrite"},
        {SYNTHETIC_CBR, options->power_events, "cbr"},
        {SYNTHETIC_PSB, options->power_events, "psb"},
        {SYNTHETIC_MWAIT, tells_sleep, "mwait"},
        {SYNTHETIC_PWRE, tells_sleep, "pwre"},
        {SYNTHETIC_EXSTOP, tells_sleep, "exstop"},
        {SYNTHETIC_PWRX, tells_sleep, "pwrx"},
        {SYNTHETIC_EVENT, options->interrupts && config & CONFIG_EVENT_TRACE, "evt"},
        {SYNTHETIC_INTERRUPT_FLAG, options->interrupts && pt->setup.has_interrupt_flag, "iflag"},
    };

    attr.type = EVENT_TYPE_SYNTHETIC;
    attr.sample_type |= PERF_SAMPLE_RAW;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        attr.config = kinds[i].kind;
        if (kinds[i].is_wanted)
            TRY(aux_trace_add_event(pt->aux, &attr, kinds[i].name, &pt->synthetic[kinds[i].kind]));
    }
    return 0;
}

static int add_events(struct pt_trace *pt, uint64_t kernel_start)
{
    const struct itrace_options *options = &pt->aux->options;
    uint64_t period = options->unit == ITRACE_NANOSECONDS
                          ? ns_to_ticks(&pt->conversion, options->period)
                          : options->period;

    TRY(flow_sampler_open(&pt->sampler, pt->aux, kernel_start, period));
    TRY(pt_add_twins(pt));
    if (options->other_events)
        pebs_events_find(&pt->pebs, pt->aux->feed->header);
    pt->is_periodic = options->instructions || options->cycles;
    if (pt->is_periodic && period && options->unit != ITRACE_INSTRUCTIONS)
        pt->period_ticks = UINT64_C(1) << (63 - __builtin_clzll(period));

    struct perf_event_attr attr = flow_sampler_attr(&pt->sampler);
    if (options->cycles) {
        struct perf_event_attr cycles = attr;
        cycles.config = PERF_COUNT_HW_CPU_CYCLES;
        cycles.sample_period = period;
        TRY(aux_trace_add_event(pt->aux, &cycles, NULL, &pt->cycles));
    }
    if (options->transactions)
        TRY(aux_trace_add_event(pt->aux, &attr, "transactions", &pt->transactions));

    return add_synthetic_events(pt, attr);
}

static int open_pt(struct aux_trace *trace, struct cursor info)
{
    const struct header *header = trace->feed->header;
    uint64_t settings[PT_SETTING_COUNT];

    TRY(instruction_check_support());
    TRY(pt_settings_parse(info, settings));
    TRY(aux_trace_find_tracer(trace, settings[PT_SETTING_PMU_TYPE], "Intel PT"));

    uint64_t config = trace->tracer->attr.config;
    const struct itrace_options *options = &trace->options;
    struct pt_clock_setup clock = pt_settings_clock(settings, config);
    enum pt_detail detail = (enum pt_detail)options->quickness;
    if (config & CONFIG_PASS_THROUGH && !(config & CONFIG_BRANCHES))
        detail = MAX(detail, PT_ONLY_ADDRESSES);

    struct pt_trace *pt = TRY_MEMORY(trace->decoder_state = mem_new(struct pt_trace));
    *pt = (struct pt_trace){
        .aux = trace,
        .conversion = {settings[PT_SETTING_TIME_ZERO],
                       (uint32_t)settings[PT_SETTING_TIME_MULTIPLIER],
                       settings[PT_SETTING_TIME_SHIFT] & 63},
        .setup = {clock, detail, settings[PT_SETTING_CAN_TRACE_EVENTS],
                  .times_untaken = options->cycles || (options->instructions &&
                                                       trace->feed->dispatcher.view->lists_samples),
                  .logs = options->logs},
    };
    if (!clock.max_non_turbo_ratio) /* then it is the TSC's rate, in units of the bus's */
        pt->setup.clock.max_non_turbo_ratio =
            (uint8_t)((ns_to_ticks(&pt->conversion, NS_PER_SECOND) + BUS_HZ / 2) / BUS_HZ);
    pt->caches = TRY_MEMORY(mem_zeroed(trace->feed->dispatcher.workers, sizeof(*pt->caches)));
    if (options->logs)
        TRY(pt_log_open(&pt->log, trace));
    trace->is_timed = settings[PT_SETTING_TIME_IS_VALID] && config & settings[PT_SETTING_TSC_BIT] &&
                      all_events_have_time(header) && !options->ignores_time;
    trace->is_per_cpu = settings[PT_SETTING_PER_CPU];
    trace->has_snapshots = settings[PT_SETTING_SNAPSHOTS];
    if (settings[PT_SETTING_SWITCH_KIND] == SWITCHES_BY_TRACEPOINT)
        TRY(schedule_find_switch_event(&trace->schedule, session_formats(trace->feed->session)));
    return add_events(pt,
                      *header_string(header, FEATURE_ARCH) == 'i' ? 0xc0000000 : UINT64_C(1) << 63);
}

/* Two snapshots overlap if the earlier ends with what the later has from its first PSB on. */
static ssize_t find_overlap(struct trace_span *earlier, const struct trace_span *later)
{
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
        while (end < left && end - same < AUX_MAX_PADDING && !candidate.next[end])
            end++;
        if (end == left) {
            earlier->size -= left - same;
            return first.next - later->bytes + (ssize_t)same;
        }
    }
    return -1;
}

static void free_segments(struct pt_segment *list)
{
    while (list) {
        AUTO_FREE struct pt_segment *segment = list;
        list = segment->next;
        vec_release(&segment->events);
    }
}

static void close_pt(struct aux_trace *trace)
{
    struct pt_trace *pt = trace->decoder_state;

    free_segments(pt->spare);
    for (unsigned i = 0; pt->caches && i < trace->feed->dispatcher.workers; i++)
        block_cache_release(&pt->caches[i]);
    free(pt->caches);
    map_release(&pt->twins);
    map_release(&pt->pebs.ids);
    pt_log_release(&pt->log);
    flow_sampler_release(&pt->sampler);
    block_cache_release(&pt->blocks);
    free(pt);
}

static int advance_source(struct trace_source *base, uint64_t until)
{
    struct pt_source *source = CONTAINER_OF(base, struct pt_source, source);
    struct pt_trace *pt = source->synthesizer.pt;
    const struct pt_segment *segment;

    for (;;) {
        const struct flow_event *first = source->next;
        TRY(pt_synthesize(&source->synthesizer, &source->next, source->end, until));
        if (UNLIKELY(pt->log.trace))
            TRY(pt_log_events(&pt->log, source->segments.queue, first, source->next));
        if (source->next != source->end) {
            base->time = source->synthesizer.place.time;
            return 1;
        }
        TRY(pt_segments_next(&source->segments, &segment));
        if (!segment)
            return 0;
        if (segment->follows_gap)
            pt_synthesizer_restart(&source->synthesizer);
        source->next = segment->events.items;
        source->end = segment->events.count ? vec_last(&segment->events) + 1 : source->next;
        aux_trace_add_progress(pt->aux, segment->decoder.is_finished ? segment->size : 0);
    }
}

static int open_source(struct aux_trace *trace, const struct aux_queue *queue, uint64_t exit_time,
                       struct trace_source **opened)
{
    struct pt_trace *pt = trace->decoder_state;
    struct pt_source *source = TRY_MEMORY(mem_new(struct pt_source));

    uint64_t tsc = trace->is_timed ? pt_first_tsc(pt_stretch_from(queue, 0)) : 0;
    uint64_t start_time = tsc ? tsc_to_ns(&pt->conversion, tsc) : 0;

    *source = (struct pt_source){
        .source = {trace->is_timed ? start_time : exit_time - 1, advance_source},
        .code = {.provider.kernel_start = pt->sampler.kernel_start,
                 .schedule = &trace->schedule,
                 .conversion = trace->is_timed ? &pt->conversion : NULL,
                 .fixed_time = trace->is_timed ? start_time : exit_time,
                 .cpu = trace->is_timed ? queue->cpu : -1,
                 .tid = queue->tid},
        .segments = {pt, queue, &source->code.provider},
        .synthesizer = {pt, &source->code.provider, {queue->cpu}},
    };
    queue_code_connect(&source->code);
    *opened = &source->source;
    return 0;
}

static void close_source(struct trace_source *base)
{
    AUTO_FREE struct pt_source *source = CONTAINER_OF(base, struct pt_source, source);

    free_segments(source->segments.oldest);
}

static int take_record(struct aux_trace *trace, struct timed_record timed)
{
    struct pt_trace *pt = trace->decoder_state;

    if (UNLIKELY(pt->log.trace))
        TRY(pt_log_record(&pt->log, timed));
    if (timed.record->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
        return pebs_events_add_counter(&pt->pebs, trace, timed);

    const struct event *twin = map_get_pointer(&pt->twins, timed.event->index);
    if (!twin || timed.record->type != PERF_RECORD_SAMPLE)
        return 0;
    return pt_feed_as_twin(pt, timed, twin) ?: 1;
}

static int dump_data(struct text *text, const struct sink *sink, struct cursor info,
                     const struct aux_data *data)
{
    (void)info;
    return pt_dump_packets(text, sink, data->span.bytes, data->span.size);
}

const struct trace_decoder intel_pt_decoder = {
    .kind = AUXTRACE_INTEL_PT,
    .open = open_pt,
    .close = close_pt,
    .find_overlap = find_overlap,
    .open_source = open_source,
    .close_source = close_source,
    .take_record = take_record,
    .dump_info = pt_dump_settings,
    .dump_data = dump_data,
};

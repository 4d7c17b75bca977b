/* Arm SPE's row in the table of trace decoders: its events, and the sources that feed them. */
#include "session/session_state.h"
#include "session/trace/spe/spe_trace.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    CONFIG_TIMESTAMPS = 1 << 0,
    OVERLAP_PROBE_SIZE = 128,

    /* Their samples have the target as their address. Those of the others have that of the data. */
    FLOW_KINDS = 1 << SPE_KIND_BRANCH | 1 << SPE_KIND_INSTRUCTION,
    REMOTE_BRANCH = 1 << SPE_KIND_BRANCH | 1 << SPE_KIND_REMOTE_ACCESS,
};

struct spe_source {
    struct trace_source source;
    struct spe_trace *spe;
    struct spe_segments segments;
    const struct spe_operation *next;
    const struct spe_operation *end;
    uint64_t left_in_period;

    /* Who runs, for the records that do not tell. */
    int32_t scheduled_tid;
    uint64_t scheduled_until;
};

struct spe_trace {
    struct aux_trace *aux;
    struct spe_info info;
    struct text info_words; /* which that points into */
    const struct event *events[SPE_KINDS];
    unsigned kinds; /* a bit for each of those that was asked for */
    uint64_t period;
    uint64_t left_to_skip;

    uint64_t damaged_places;
    char first_damage[64];
};

static int add_events(struct spe_trace *spe)
{
    const struct itrace_options *options = &spe->aux->options;
    const struct {
        const char *name;
        bool is_wanted;
    } kinds[SPE_KINDS] = {
        [SPE_KIND_L1_MISS] = {"l1d-miss", options->first_level_cache},
        [SPE_KIND_L1_ACCESS] = {"l1d-access", options->first_level_cache},
        [SPE_KIND_LLC_MISS] = {"llc-miss", options->last_level_cache},
        [SPE_KIND_LLC_ACCESS] = {"llc-access", options->last_level_cache},
        [SPE_KIND_TLB_MISS] = {"tlb-miss", options->tlb},
        [SPE_KIND_TLB_ACCESS] = {"tlb-access", options->tlb},
        [SPE_KIND_BRANCH] = {"branch", options->branches},
        [SPE_KIND_REMOTE_ACCESS] = {"remote-access", options->remote_accesses},
        [SPE_KIND_MEMORY] = {"memory", options->memory},
        [SPE_KIND_INSTRUCTION] = {"instructions", options->instructions},
    };
    struct perf_event_attr common = aux_trace_common_attr(spe->aux);

    common.sample_period = spe->period;
    common.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC |
                          (spe->aux->tracer->attr.sample_type & PERF_SAMPLE_PHYS_ADDR);
    for (unsigned kind = 0; kind < SPE_KINDS; kind++) {
        struct perf_event_attr attr = common;

        if (!kinds[kind].is_wanted)
            continue;
        if (kind == SPE_KIND_INSTRUCTION)
            attr.config = PERF_COUNT_HW_INSTRUCTIONS;
        if (options->last_branch_size && FLOW_KINDS >> kind & 1) {
            attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
            attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
        }
        TRY(aux_trace_add_event(spe->aux, &attr, kinds[kind].name, &spe->events[kind]));
        spe->kinds |= 1U << kind;
    }
    return 0;
}

/* Every view gets every event by default. Damage and losses are told of at the end. */
static int settle_options(struct itrace_options *options, uint64_t *period)
{
    const struct itrace_options usual = itrace_defaults(false);
    bool has_period =
        options->period && (options->unit != usual.unit || options->period != usual.period);

    if (has_period && options->unit != ITRACE_INSTRUCTIONS)
        return failure(EINVAL, "the period of an Arm SPE trace counts its records, not time; "
                               "write it as in --itrace=i100i");
    *period = has_period ? options->period : 1;
    if (!options->is_chosen) {
        options->instructions = options->branches = true;
        options->errors = false;
    }
    return 0;
}

static int open_spe(struct aux_trace *trace, struct cursor info)
{
    struct spe_trace *spe = TRY_MEMORY(trace->decoder_state = mem_new(struct spe_trace));
    bool has_timed_event = false;

    *spe = (struct spe_trace){trace, .left_to_skip = trace->options.skipped};
    text_add_bytes(&spe->info_words, info.next, cursor_left(&info));
    TRY(text_status(&spe->info_words));
    TRY(spe_info_parse(cursor_over(spe->info_words.bytes, spe->info_words.size, false),
                       &spe->info));
    TRY(settle_options(&trace->options, &spe->period));
    TRY(aux_trace_find_tracer(trace, spe->info.pmu_type, "Arm SPE"));
    vec_each(event, &trace->feed->header->events)
        has_timed_event |= event_samples(*event, PERF_SAMPLE_TIME);

    trace->is_timed = has_timed_event && trace->tracer->attr.config & CONFIG_TIMESTAMPS &&
                      trace->feed->counter_clock.multiplier && !trace->options.ignores_time;
    trace->is_per_cpu = event_samples(trace->tracer, PERF_SAMPLE_CPU);
    trace->has_snapshots = true; /* the recording does not say, so find_overlap() looks */
    return add_events(spe);
}

static void close_spe(struct aux_trace *trace)
{
    struct spe_trace *spe = trace->decoder_state;

    text_release(&spe->info_words);
    free(spe);
}

/*
 * A snapshot's offset is only a place in the ring. So where offsets overlap, this looks in the
 * later one for the end of the earlier.
 */
static ssize_t find_overlap(struct trace_span *earlier, const struct trace_span *later)
{
    uint64_t end = earlier->offset + earlier->size;
    size_t size = earlier->size;

    if (later->offset + AUX_MAX_PADDING >= end)
        return later->offset <= end ? 0 : -1;
    while (size && !earlier->bytes[size - 1])
        size--;

    size_t probe_size = MIN(size, OVERLAP_PROBE_SIZE);
    const uint8_t *found =
        memmem(later->bytes, later->size, earlier->bytes + size - probe_size, probe_size);
    if (!size || !found)
        return -1;
    size_t repeated = (size_t)(found - later->bytes) + probe_size;
    size_t common = MIN(repeated, size);
    if (memcmp(later->bytes + repeated - common, earlier->bytes + size - common, common) != 0)
        return -1;
    return (ssize_t)repeated; /* what follows is padding, even if a timestamp ended in it */
}

static int32_t tid_of(struct spe_source *source, const struct spe_operation *operation)
{
    const struct aux_trace *trace = source->spe->aux;
    const struct aux_queue *queue = source->segments.queue;

    if (queue->cpu < 0)
        return queue->tid;
    if (operation->tid != -1)
        return operation->tid;
    if (trace->is_timed && source->source.time >= source->scheduled_until)
        source->scheduled_tid = schedule_turn_on(&trace->schedule, queue->cpu, source->source.time,
                                                 &source->scheduled_until);
    return source->scheduled_tid == -1 ? queue->tid : source->scheduled_tid;
}

static int report_damage(struct spe_source *source, uint64_t offset)
{
    struct spe_trace *spe = source->spe;
    const struct aux_queue *queue = source->segments.queue;
    struct trace_error_record error = {.cpu = queue->cpu,
                                       .pid = -1,
                                       .tid = queue->tid,
                                       .time = spe->aux->is_timed ? source->source.time : 0};

    if (!spe->damaged_places++)
        snprintf(spe->first_damage, sizeof(spe->first_damage), "0x%" PRIx64 " of %s %d", offset,
                 queue->cpu < 0 ? "thread" : "CPU", queue->cpu < 0 ? queue->tid : queue->cpu);
    snprintf(error.message, sizeof(error.message), "Bad record at offset 0x%" PRIx64, offset);
    return aux_trace_report_error(spe->aux, FLOW_BAD_PACKET, error);
}

static ALWAYS_INLINE void complete_sample(const struct spe_source *source,
                                          const struct spe_operation *operation, bool is_flow,
                                          struct operation_sample *sample)
{
    uint64_t time = operation->sample.time ?: source->source.time;

    *sample = operation->sample;
    sample->addr = is_flow ? operation->target : operation->sample.addr;
    sample->flags = is_flow ? operation->sample.flags : 0;
    sample->time = source->spe->aux->is_timed ? time : UINT64_MAX;
    sample->cpu = source->segments.queue->cpu;
}

static int find_thread(struct spe_source *source, const struct spe_operation *operation,
                       const struct thread_state **thread)
{
    const struct aux_trace *trace = source->spe->aux;

    return thread_cache_find(&trace->feed->dispatcher.threads,
                             thread_ids(-1, tid_of(source, operation)), trace->epoch, thread);
}

/* The slow way, which branch stacks need. */
static int feed_whole_sample(struct spe_source *source, const struct spe_operation *operation,
                             enum spe_kind kind)
{
    const struct aux_trace *trace = source->spe->aux;
    const struct event *event = source->spe->events[kind];
    const struct thread_state *thread;
    struct operation_sample brief;
    struct sample sample;

    TRY(find_thread(source, operation, &thread));
    complete_sample(source, operation, FLOW_KINDS >> kind & 1, &brief);
    sample_reset(&sample, event);
    operation_sample_expand(&brief, event, thread->label, &sample);
    if (event_samples(event, PERF_SAMPLE_BRANCH_STACK)) {
        struct sample_branch *branches =
            TRY_MEMORY(feed_allocate(trace->feed, 2 * sizeof(*branches)));
        uint32_t count = spe_operation_branches(operation, branches);

        sample.branches = branches;
        sample.branch_count = (uint32_t)MIN(count, trace->options.last_branch_size);
        sample.branch_hw_index = count ? UINT64_MAX : 0;
    }
    return feed_synthesized_sample(trace->feed, &sample, thread);
}

static int feed_samples(struct spe_source *source, const struct spe_operation *operation)
{
    struct spe_trace *spe = source->spe;
    struct feed *feed = spe->aux->feed;
    unsigned kinds = operation->kinds & spe->kinds;
    const struct thread_state *thread;

    if (UNLIKELY(operation->is_damage))
        return report_damage(source, operation->target);
    if (--source->left_in_period)
        return 0;
    source->left_in_period = spe->period;
    for (; UNLIKELY(spe->left_to_skip) && kinds; spe->left_to_skip--)
        kinds &= kinds - 1;

    /* Below, the samples about data come first. They do in perf, but for a remote branch. */
    bool is_unusual =
        spe->aux->options.last_branch_size || (kinds & REMOTE_BRANCH) == REMOTE_BRANCH;
    for (; UNLIKELY(is_unusual) && kinds; kinds &= kinds - 1)
        TRY(feed_whole_sample(source, operation, (enum spe_kind)__builtin_ctz(kinds)));

    unsigned data_kinds = kinds & ~(unsigned)FLOW_KINDS;
    unsigned flow_kinds = kinds & FLOW_KINDS;
    TRY(dispatcher_reserve(&feed->dispatcher, SPE_KINDS));
    TRY(find_thread(source, operation, &thread));
    complete_sample(source, operation, false,
                    feed_operation(feed, spe->events, data_kinds, thread));
    complete_sample(source, operation, true, feed_operation(feed, spe->events, flow_kinds, thread));
    return 0;
}

/* Returns 1, or 0 at the end of the queue. */
static int take_segment(struct spe_source *source)
{
    const struct spe_segment *segment;

    do {
        TRY(spe_segments_next(&source->segments, &segment));
        if (!segment)
            return 0;
        aux_trace_add_progress(source->spe->aux, segment->size);
    } while (!segment->operations.count);
    source->next = segment->operations.items;
    source->end = source->next + segment->operations.count;
    return 1;
}

static int advance_source(struct trace_source *base, uint64_t until)
{
    struct spe_source *source = CONTAINER_OF(base, struct spe_source, source);

    for (;; source->next++) {
        int has_more = LIKELY(source->next != source->end) ? 1 : take_segment(source);
        if (UNLIKELY(has_more <= 0))
            return has_more;
        prefetch_range(source->next + 4, sizeof(*source->next)); /* another CPU may have made it */
        base->time = MAX(base->time, source->next->sample.time);
        if (base->time > until)
            return 1;
        TRY(feed_samples(source, source->next));
    }
}

static int open_source(struct aux_trace *trace, const struct aux_queue *queue, uint64_t exit_time,
                       struct trace_source **opened)
{
    struct spe_trace *spe = trace->decoder_state;
    const struct counter_clock *clock = trace->is_timed ? &trace->feed->counter_clock : NULL;
    const char *cpuid = header_string(trace->feed->header, FEATURE_CPUID);

    struct spe_source *source = TRY_MEMORY(mem_new(struct spe_source));
    *source = (struct spe_source){
        .source = {trace->is_timed ? 0 : exit_time - 1, advance_source},
        .spe = spe,
        .segments = {trace->feed->dispatcher.pool, queue, clock,
                     spe_core_of(&spe->info, queue->cpu, cpuid), trace->segments_ahead},
        .left_in_period = spe->period,
        .scheduled_tid = -1,
    };
    *opened = &source->source;
    return 0;
}

static void close_source(struct trace_source *base)
{
    AUTO_FREE struct spe_source *source = CONTAINER_OF(base, struct spe_source, source);

    spe_segments_release(&source->segments);
}

static void note_what_is_missing(const struct aux_trace *trace, const struct notifier *notifier)
{
    const struct spe_trace *spe = trace->decoder_state;

    if (spe->damaged_places)
        notify(notifier,
               "skipped damaged records of the Arm SPE trace in %" PRIu64
               " places, first at offset %s; 'perk script --itrace=e' lists them",
               spe->damaged_places, spe->first_damage);
    if (trace->truncations)
        notify(notifier,
               "the Arm SPE buffer was full %" PRIu64 " times, so samples are missing; "
               "record with a larger -m ,PAGES or a larger -c",
               trace->truncations);
    if (trace->collisions)
        notify(notifier,
               "Arm SPE dropped samples that overlapped a slow one, in %" PRIu64
               " of its buffers; record with a larger -c",
               trace->collisions);
}

static int dump_data(struct text *text, const struct sink *sink, struct cursor words,
                     const struct aux_data *data)
{
    struct spe_core core = {0};
    struct spe_info info;

    if (spe_info_parse(words, &info) == 0)
        core = spe_core_of(&info, data->cpu, "");
    return spe_dump_packets(text, sink, data->span.bytes, data->span.size,
                            spe_core_is_neoverse_n1(&core));
}

const struct trace_decoder arm_spe_decoder = {
    .kind = AUXTRACE_ARM_SPE,
    .reads_file = true,
    .open = open_spe,
    .close = close_spe,
    .find_overlap = find_overlap,
    .open_source = open_source,
    .close_source = close_source,
    .add_notes = note_what_is_missing,
    .dump_info = spe_info_dump,
    .dump_data = dump_data,
};

#include "session/trace/trace.h"

#include "session/session_state.h"
#include "session/trace/merge.h"
#include "session/trace/pt_segments.h"
#include "session/trace/synthesizer.h"

struct held_record {
    struct timed_record timed;
    uint64_t epoch;
    uint64_t time; /* in a trace without time, its place among these */
};

struct pt_source {
    struct trace_source source;
    struct trace *trace;
    struct queue_code code;
    struct pt_segments segments;
    struct synthesizer synthesizer;
    const struct flow_event *next;
    const struct flow_event *end;
};

struct trace {
    struct session *session;
    struct products products;
    struct schedule schedule;
    struct aux_queues queues;
    VEC(struct held_record) held;
    struct map exit_times; /* by tid; the time plus one */
    struct chunk *last_chunk;

    struct segment_decoding decoding;
    VEC(struct pt_source) sources;
    struct trace_merge merge;
    uint64_t total_bytes;
    uint64_t decoded_bytes;
};

DEFINE_AUTO(trace)

int trace_open(struct feed *feed, const struct record *info, struct trace **trace)
{
    struct session *session = feed->session;
    const struct view *view = feed->dispatcher.view;
    struct itrace_options options = session->options.itrace;
    uint32_t kind = record_body_size(info) >= sizeof(kind) ? load_u32(info->body) : 0;

    *trace = NULL;
    if (kind != AUXTRACE_INTEL_PT) {
        session->totals.skipped_traces++;
        notify(session->options.notifier,
               "skipped a hardware trace of a kind (%u) that perk does not decode", kind);
        return 0;
    }
    TRY(instruction_check_support());

    AUTO(trace) struct trace *opened = mem_new(struct trace);
    if (!opened)
        return -ENOMEM;
    opened->session = session;
    TRY(schedule_init(&opened->schedule, &session->machine));

    struct products *products = &opened->products;
    products->feed = feed;
    products->options = options.is_chosen ? options : itrace_defaults(view->lists_samples);
    TRY(pt_recording_parse(&session->reader->header, info, &products->recording));
    products->recording.is_timed &= !options.ignores_time;
    TRY(products_plan(products, &session->reader->header, view->needs_call_depths));
    *trace = TAKE(opened);
    return 0;
}

void trace_free(struct trace *trace)
{
    vec_each(source, &trace->sources)
        pt_segments_release(&source->segments);
    segment_decoding_release(&trace->decoding);
    vec_release(&trace->sources);
    vec_release(&trace->merge.heap);
    vec_release(&trace->held);
    map_release(&trace->exit_times);
    aux_queues_release(&trace->queues);
    schedule_release(&trace->schedule);
    products_release(&trace->products);
    free(trace);
}

int trace_add_data(struct trace *trace, const struct record *record, struct chunk *chunk)
{
    if (trace->last_chunk && trace->last_chunk != chunk)
        chunk_page_out(trace->last_chunk);
    trace->last_chunk = chunk;
    return aux_queues_add(&trace->queues, record, chunk);
}

/* Whether the record says that AUX data was lost, and if so after which offset. */
static bool is_loss(const struct record *record, uint64_t *offset)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    *offset = cursor_u64(&body);
    *offset += cursor_u64(&body);
    return record->type == PERF_RECORD_AUX && cursor_u64(&body) & PERF_AUX_FLAG_TRUNCATED;
}

static int note_side_band(struct trace *trace, struct timed_record timed, uint64_t time)
{
    const struct record *record = timed.record;
    struct task_record task;
    struct sample trailer;
    uint64_t offset;

    TRY(sample_parse_trailer(timed.event, record, &trailer));
    if (is_loss(record, &offset))
        TRY(aux_queues_add_loss(&trace->queues,
                                trace->products.recording.is_per_cpu ? trailer.cpu : -1,
                                trailer.tid, offset));
    if (record->type == PERF_RECORD_EXIT) {
        TRY(task_record_parse(record, &task));
        TRY(map_put(&trace->exit_times, (uint32_t)task.tid, time + 1));
    }
    return schedule_add_record(&trace->schedule, &trailer, time);
}

static int note_switch_sample(struct trace *trace, struct timed_record timed, uint64_t time)
{
    struct sample sample;

    TRY(sample_parse(timed.event, timed.record, &sample));

    struct cursor raw = cursor_over(sample.raw, sample.raw_size, false);
    cursor_take(&raw, trace->products.recording.next_tid_offset);
    int32_t tid = (int32_t)cursor_u32(&raw);
    return raw.overrun ? 0 : schedule_add_switch(&trace->schedule, sample.cpu, -1, tid, time);
}

int trace_hold(struct trace *trace, struct timed_record timed)
{
    struct held_record held = {timed, .time = trace->held.count + 1};

    if (trace->products.recording.is_timed) {
        held.time = record_time(timed.event, timed.record);
        held.time = held.time == UINT64_MAX ? 0 : held.time;
    }
    if (timed.record->type != PERF_RECORD_SAMPLE)
        TRY(note_side_band(trace, timed, held.time));
    else if (timed.event == trace->products.recording.switch_event)
        TRY(note_switch_sample(trace, timed, held.time));
    held.epoch = machine_now(&trace->session->machine);
    return vec_push(&trace->held, held);
}

static int advance_source(struct trace_source *base, uint64_t until)
{
    struct pt_source *source = CONTAINER_OF(base, struct pt_source, source);
    struct trace *trace = source->trace;
    const struct pt_segment *segment;

    for (;;) {
        TRY(synthesize(&source->synthesizer, &source->next, source->end, until));
        if (source->next != source->end) {
            base->time = source->synthesizer.time;
            return 1;
        }
        TRY(pt_segments_next(&source->segments, &segment));
        if (!segment)
            return 0;
        if (segment->follows_gap)
            synthesizer_restart(&source->synthesizer);
        source->next = segment->events.items;
        source->end = segment->events.count ? vec_last(&segment->events) + 1 : source->next;

        trace->decoded_bytes += segment->decoder.is_finished ? segment->size : 0;
        notify_progress(trace->session->options.notifier, "decoding", trace->decoded_bytes,
                        trace->total_bytes);
    }
}

static int add_source(struct trace *trace, const struct aux_queue *queue)
{
    const struct pt_recording *recording = &trace->products.recording;
    struct pt_source *source = &trace->sources.items[trace->sources.count++];

    /* Without time, a thread's trace is decoded when it exits, against its last mappings. */
    uint64_t exit_time = map_get(&trace->exit_times, (uint32_t)queue->tid) - 1;
    uint64_t tsc = recording->is_timed ? pt_first_tsc(pt_segments_start(queue)) : 0;
    uint64_t start_time = tsc ? tsc_to_ns(&recording->conversion, tsc) : 0;

    *source = (struct pt_source){
        .source = {recording->is_timed ? start_time : exit_time - 1, queue->index, advance_source},
        .trace = trace,
        .code = {.provider.kernel_start = recording->kernel_start,
                 .schedule = &trace->schedule,
                 .kernel = trace->session->machine.catalog.kernel,
                 .conversion = recording->is_timed ? &recording->conversion : NULL,
                 .fixed_time = recording->is_timed ? start_time : exit_time,
                 .cpu = recording->is_timed ? queue->cpu : -1,
                 .tid = queue->tid},
        .segments = {&trace->decoding, queue, &source->code.provider},
        .synthesizer = {&trace->products, &source->code.provider, queue->cpu},
    };
    queue_code_connect(&source->code);
    vec_each(span, &queue->spans)
        trace->total_bytes += span->size;
    return trace_merge_add(&trace->merge, &source->source);
}

static int start_sources(struct trace *trace)
{
    const struct products *products = &trace->products;
    struct dispatcher *dispatcher = &products->feed->dispatcher;
    enum pt_detail detail = (enum pt_detail)products->options.quickness;

    TRY(aux_queues_finish(&trace->queues,
                          products->recording.has_snapshots ? pt_find_overlap : NULL));

    size_t at_once = products->recording.is_timed ? MAX(trace->queues.list.count, 1) : 1;
    trace->decoding = (struct segment_decoding){
        .dispatcher = dispatcher,
        .setup = {products->recording.clock,
                  products->recording.has_branches ? detail : MAX(detail, PT_ONLY_ADDRESSES)},
        .caches = mem_zeroed(dispatcher->workers, sizeof(struct block_cache)),
        .ahead = (unsigned)((4 * (dispatcher->workers - 1) + at_once - 1) / at_once),
    };
    if (!trace->decoding.caches)
        return -ENOMEM;

    TRY(vec_reserve(&trace->sources, trace->queues.list.count));
    vec_each(queue, &trace->queues.list)
        if ((*queue)->spans.count)
            TRY(add_source(trace, *queue));
    return 0;
}

static int report_loss(struct trace *trace, struct timed_record timed)
{
    struct sample trailer;
    uint64_t offset;

    if (!is_loss(timed.record, &offset))
        return 0;
    TRY(sample_parse_trailer(timed.event, timed.record, &trailer));
    return products_report_error(
        &trace->products, FLOW_LOST_DATA,
        (struct trace_error_record){.cpu = trailer.cpu,
                                    .pid = trailer.pid,
                                    .tid = trailer.tid,
                                    .time = record_time(timed.event, timed.record)});
}

int trace_feed_all(struct trace *trace)
{
    struct feed *feed = trace->products.feed;

    TRY(feed_announce_events(feed));
    TRY(start_sources(trace));
    vec_each(held, &trace->held) {
        if (held->time)
            TRY(trace_merge_advance(&trace->merge, held->time - 1));
        TRY(report_loss(trace, held->timed));
        TRY(feed_record(feed, held->timed, held->epoch));
    }
    return trace_merge_advance(&trace->merge, UINT64_MAX);
}

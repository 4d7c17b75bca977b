#include "session/trace/trace.h"

#include "session/session_state.h"
#include "session/trace/trace_decoder.h"

enum {
    SEGMENTS_PER_WORKER = 4
};

/* A source's time, and below that its index, which decides among equal times. */
typedef unsigned __int128 turn_key;

static const turn_key NO_TURN = ~(turn_key)0;

struct held_record {
    struct timed_record timed;
    uint64_t epoch;
    uint64_t time; /* in a trace without time, its place among these */
};

struct trace {
    struct aux_trace aux;
    const struct trace_decoder *decoder;
    VEC(struct held_record) held;
    struct map exit_times; /* by tid; the time plus one */
    struct chunk *last_chunk;
    VEC(struct trace_source *) sources;
    turn_key *turns; /* a tree: node 1 is the root, and each has the earlier of the two below it */
    size_t first_leaf;
};

DEFINE_AUTO(trace)

int trace_open(struct feed *feed, const struct record *record, struct trace **trace)
{
    struct session *session = feed->session;
    struct itrace_options options = session->options.itrace;
    struct cursor info;
    uint32_t kind;

    *trace = NULL;
    const struct trace_decoder *decoder = trace_decoder_find(record, &kind, &info);
    if (!decoder) {
        session->totals.skipped_traces++;
        notify(session->options.notifier,
               "skipped a hardware trace of a kind (%u) that perk does not decode", kind);
        return 0;
    }

    AUTO(trace) struct trace *opened = TRY_MEMORY(mem_new(struct trace));
    opened->decoder = decoder;
    opened->aux.feed = feed;
    opened->aux.options =
        options.is_chosen ? options : itrace_defaults(feed->dispatcher.view->lists_samples);
    TRY(schedule_init(&opened->aux.schedule, feed->machine));
    opened->aux.epoch = machine_now(feed->machine);
    TRY(decoder->open(&opened->aux, info));
    session->reader->may_leave_traces =
        decoder->reads_file && !feed->dispatcher.view->needs_records && !session->decoder;
    *trace = TAKE(opened);
    return 0;
}

void trace_free(struct trace *trace)
{
    vec_each(source, &trace->sources)
        trace->decoder->close_source(*source);
    if (trace->aux.decoder_state)
        trace->decoder->close(&trace->aux);
    free(trace->turns);
    vec_release(&trace->sources);
    vec_release(&trace->held);
    map_release(&trace->exit_times);
    aux_queues_release(&trace->aux.queues);
    schedule_release(&trace->aux.schedule);
    free(trace);
}

int trace_add_data(struct trace *trace, const struct record *record)
{
    const struct reader *reader = trace->aux.feed->session->reader;
    struct aux_piece piece = {reader_chunk(reader)};

    if (trace->last_chunk && trace->last_chunk != piece.chunk)
        chunk_page_out(trace->last_chunk);
    trace->last_chunk = piece.chunk;
    if (!reader->payload)
        piece.left = (struct left_data){reader, record, reader_offset_of(reader, record)};
    return aux_queues_add(&trace->aux.queues, record, piece);
}

/* Returns the flags of an AUX record, and 0 for any other. `end` is the offset after its data. */
static uint64_t aux_flags_of(const struct record *record, uint64_t *end)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    *end = cursor_u64(&body);
    *end += cursor_u64(&body);
    return record->type == PERF_RECORD_AUX ? cursor_u64(&body) : 0;
}

static int note_side_band(struct trace *trace, struct timed_record timed, uint64_t time)
{
    const struct record *record = timed.record;
    struct task_record task;
    struct sample trailer;
    uint64_t offset;
    uint64_t flags = aux_flags_of(record, &offset);

    TRY(sample_parse_trailer(timed.event, record, &trailer));
    trace->aux.truncations += !!(flags & PERF_AUX_FLAG_TRUNCATED);
    trace->aux.collisions += !!(flags & PERF_AUX_FLAG_COLLISION);
    if (flags & PERF_AUX_FLAG_TRUNCATED)
        TRY(aux_queues_add_loss(&trace->aux.queues, trace->aux.is_per_cpu ? trailer.cpu : -1,
                                trailer.tid, offset));
    if (record->type == PERF_RECORD_EXIT) {
        TRY(task_record_parse(record, &task));
        TRY(map_put(&trace->exit_times, (uint32_t)task.tid, time + 1));
    }
    if (trace->decoder->see_side_band)
        TRY(trace->decoder->see_side_band(&trace->aux, &trailer));
    return schedule_add_record(&trace->aux.schedule, &trailer, time);
}

int trace_hold(struct trace *trace, struct timed_record timed)
{
    struct held_record held = {timed, .time = trace->held.count + 1};

    if (trace->aux.is_timed) {
        held.time = record_time(timed.event, timed.record);
        held.time = held.time == UINT64_MAX ? 0 : held.time;
    }
    if (timed.record->type != PERF_RECORD_SAMPLE)
        TRY(note_side_band(trace, timed, held.time));
    else if (timed.event == trace->aux.schedule.switch_event)
        TRY(schedule_add_switch_sample(&trace->aux.schedule, timed.record, held.time));
    held.epoch = machine_now(trace->aux.feed->machine);
    return vec_push(&trace->held, held);
}

static inline turn_key turn_of(const struct trace *trace, size_t index)
{
    return (turn_key)trace->sources.items[index]->time << 64 | index;
}

/* CPUs take turns at random. Unlike a heap, a tournament then has no branch to mispredict. */
static inline void set_turn(struct trace *trace, size_t index, turn_key key)
{
    turn_key *turns = trace->turns;
    size_t node = trace->first_leaf + index;

    for (turns[node] = key; node > 1; node /= 2)
        turns[node / 2] = key = MIN(key, turns[node ^ 1]);
}

static int start_tournament(struct trace *trace)
{
    for (trace->first_leaf = 1; trace->first_leaf < trace->sources.count;)
        trace->first_leaf *= 2;
    trace->turns = TRY_MEMORY(mem_aligned(2 * trace->first_leaf, sizeof(turn_key)));
    for (size_t node = 0; node < 2 * trace->first_leaf; node++)
        trace->turns[node] = NO_TURN;
    for (size_t i = 0; i < trace->sources.count; i++)
        set_turn(trace, i, turn_of(trace, i));
    return 0;
}

/* Feeds all events up to and including `until`. */
static int advance_sources(struct trace *trace, uint64_t until)
{
    const turn_key *turns = trace->turns;

    while (turns[1] != NO_TURN && turns[1] >> 64 <= until) {
        size_t index = (size_t)turns[1];
        struct trace_source *source = trace->sources.items[index];
        uint64_t limit = until;

        for (size_t node = trace->first_leaf + index; node > 1; node /= 2)
            limit = MIN(limit, (uint64_t)(turns[node ^ 1] >> 64));
        int has_more = source->advance(source, limit);
        TRY(has_more);
        set_turn(trace, index, has_more ? turn_of(trace, index) : NO_TURN);
    }
    return 0;
}

static int open_sources(struct trace *trace)
{
    struct aux_trace *aux = &trace->aux;

    TRY(aux_queues_finish(&aux->queues, aux->has_snapshots ? trace->decoder->find_overlap : NULL));

    /* Queues with time are decoded side by side, and others in turn. */
    size_t at_once = aux->is_timed ? MAX(aux->queues.list.count, 1) : 1;
    size_t in_all = SEGMENTS_PER_WORKER * (size_t)(aux->feed->dispatcher.workers - 1);
    aux->segments_ahead = (in_all + at_once - 1) / at_once;
    vec_each(queue, &aux->queues.list) {
        uint64_t exit_time = map_get(&trace->exit_times, (uint32_t)(*queue)->tid) - 1;
        struct trace_source *source;

        if (!(*queue)->spans.count)
            continue;
        vec_each(span, &(*queue)->spans)
            aux->total_bytes += span->size;
        TRY(vec_reserve(&trace->sources, 1));
        TRY(trace->decoder->open_source(aux, *queue, exit_time, &source));
        trace->sources.items[trace->sources.count++] = source;
    }
    return start_tournament(trace);
}

static int report_loss(struct trace *trace, struct timed_record timed)
{
    struct sample trailer;
    uint64_t offset;

    if (!(aux_flags_of(timed.record, &offset) & PERF_AUX_FLAG_TRUNCATED))
        return 0;
    TRY(sample_parse_trailer(timed.event, timed.record, &trailer));
    return aux_trace_report_error(
        &trace->aux, FLOW_LOST_DATA,
        (struct trace_error_record){.cpu = trailer.cpu,
                                    .pid = trailer.pid,
                                    .tid = trailer.tid,
                                    .time = record_time(timed.event, timed.record)});
}

int trace_feed_all(struct trace *trace)
{
    struct feed *feed = trace->aux.feed;

    TRY(feed_announce_events(feed));
    TRY(open_sources(trace));
    vec_each(held, &trace->held) {
        if (held->time)
            TRY(advance_sources(trace, held->time - 1));
        trace->aux.epoch = held->epoch;
        TRY(report_loss(trace, held->timed));
        int was_fed =
            trace->decoder->take_record ? trace->decoder->take_record(&trace->aux, held->timed) : 0;
        TRY(was_fed ?: feed_record(feed, held->timed, held->epoch));
    }
    TRY(advance_sources(trace, UINT64_MAX));
    if (trace->decoder->add_notes)
        trace->decoder->add_notes(&trace->aux, feed->session->options.notifier);
    return 0;
}

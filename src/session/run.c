/* The serial half of a session: reads records, orders them, and applies or dispatches each. */
#include "format/feature_text.h"
#include "session/deferred.h"
#include "session/dispatcher.h"
#include "session/session_state.h"
#include "session/time_order.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    RECORDS_BETWEEN_PROGRESS = 1 << 12
};

struct run_state {
    struct session *session;
    const struct header *header;
    struct time_order order;
    struct dispatcher dispatcher;
    struct deferred_samples deferred;
    struct map last_counts; /* by id; the value plus one */
    size_t announced_events;
    uint64_t unattributed_samples;
    uint64_t unknown_records;
    uint32_t first_unknown_type;
    bool has_trace;
};

static int announce_events(struct run_state *run)
{
    struct view *view = run->dispatcher.view;

    TRY(dispatcher_drain(&run->dispatcher));
    for (; run->announced_events < run->header->events.count; run->announced_events++)
        if (view->add_event)
            TRY(view->add_event(view, run->header->events.items[run->announced_events]));
    return 0;
}

/* Delivers what came before a record that has just failed to parse, and then says where it is. */
static int stop_at_damage(struct run_state *run, const struct record *record)
{
    char message[FAILURE_MESSAGE_SIZE];
    int result = reader_blame(run->session->reader, record);

    snprintf(message, sizeof(message), "%s", failure_message());
    TRY(dispatcher_drain(&run->dispatcher));
    return failure(-result, "%s", message);
}

/* A sample that carries counter values stands for one sample of each counter that has moved. */
static int dispatch_counters(struct run_state *run, struct timed_record timed,
                             const struct thread_state *thread)
{
    struct sample sample = {0};
    if (sample_parse(timed.event, timed.record, &sample) < 0)
        return stop_at_damage(run, timed.record);

    const struct sample_counts *counts = &sample.counts;
    for (size_t i = 0; i < counts->count; i++) {
        const unaligned_u64 *words = counts->values + i * counts->stride;
        sample.id = words[counts->id_index];
        sample.event = header_event_by_id(run->header, sample.id);
        if (!sample.event) {
            run->unattributed_samples++;
            continue;
        }
        uint64_t stored = map_get(&run->last_counts, sample.id);
        sample.period = words[0] - (stored ? stored - 1 : 0);
        if (!sample.period)
            continue;
        TRY(map_put(&run->last_counts, sample.id, words[0] + 1 ?: 1));
        TRY(dispatcher_add_parsed(&run->dispatcher, &sample, thread));
        run->session->totals.samples++;
    }
    return dispatcher_pass(&run->dispatcher, timed.record);
}

static inline int dispatch_sample(struct run_state *run, struct timed_record sample)
{
    const struct event *event = sample.event;
    const struct thread_state *thread;
    int32_t task[2] = {-1, -1};

    if (UNLIKELY(run->announced_events < run->header->events.count))
        TRY(announce_events(run));
    if (LIKELY(event->layout.tid && sample.record->size >= event->layout.fixed_size))
        memcpy(task, (const uint8_t *)sample.record + event->layout.tid, sizeof(task));
    TRY(machine_thread_state(&run->session->machine, task[0], task[1], &thread));

    if (UNLIKELY(event_samples(event, PERF_SAMPLE_READ) &&
                 event->attr.read_format & PERF_FORMAT_ID))
        return dispatch_counters(run, sample, thread);
    run->session->totals.samples++;
    return dispatcher_add(&run->dispatcher, sample.record, event, thread, ITEM_SAMPLE_RECORD);
}

/* A tool that makes up a record leaves its sample_id empty, but the body may name the thread. */
static void take_thread_from_body(const struct record *record, struct sample *sample)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    bool is_task = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT;

    if (!is_task && record->type != PERF_RECORD_COMM && record->type != PERF_RECORD_MMAP &&
        record->type != PERF_RECORD_MMAP2 && record->type != PERF_RECORD_NAMESPACES)
        return;
    sample->pid = (int32_t)cursor_u32(&body);
    cursor_take(&body, is_task ? sizeof(uint32_t) : 0);
    sample->tid = (int32_t)cursor_u32(&body);
    if (sample->pid == -1) /* the kernel's own mappings */
        sample->pid = sample->tid = 0;
}

/* `event` is NULL for a record that has no sample_id. */
static int dispatch_other(struct run_state *run, const struct record *record,
                          const struct event *event)
{
    struct sample sample = {.pid = -1, .tid = -1};
    const struct thread_state *thread;

    if (!run->dispatcher.view->needs_records)
        return dispatcher_pass(&run->dispatcher, record);
    if (run->announced_events < run->header->events.count)
        TRY(announce_events(run));
    if (event && sample_parse_trailer(event, record, &sample) < 0)
        return stop_at_damage(run, record);
    if (sample.tid <= 0)
        take_thread_from_body(record, &sample);
    TRY(machine_thread_state(&run->session->machine, sample.pid, sample.tid, &thread));
    return dispatcher_add(&run->dispatcher, record, event ?: run->header->events.items[0], thread,
                          ITEM_OTHER_RECORD);
}

static int count_lost(struct session_totals *totals, const struct record *record)
{
    uint64_t lost;

    TRY(lost_record_parse(record, &lost));
    if (record->type == PERF_RECORD_LOST) {
        totals->lost_records += lost;
        totals->lost_chunks++;
    } else {
        totals->lost_samples += lost;
    }
    return 0;
}

static int apply_side_band(struct run_state *run, struct timed_record timed)
{
    struct session *session = run->session;
    const struct record *record = timed.record;

    if (side_band_check(record) < 0)
        return stop_at_damage(run, record);
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        TRY(count_lost(&session->totals, record));
    if (record->type == RECORD_CALLCHAIN_DEFERRED)
        TRY(deferred_complete(&run->deferred, record, timed.event));
    TRY(machine_apply(&session->machine, record));
    return dispatch_other(run, record, timed.event);
}

static int dispatch_completed(void *run, const struct record *record, const struct event *event)
{
    return dispatch_sample(run, (struct timed_record){record, event});
}

static int hold_or_dispatch(struct run_state *run, struct timed_record sample)
{
    int held = deferred_hold(&run->deferred, sample.record, sample.event);

    TRY(held);
    return held ? dispatcher_pass(&run->dispatcher, sample.record) : dispatch_sample(run, sample);
}

static inline int apply(struct run_state *run, struct timed_record timed)
{
    if (UNLIKELY(event_defers_callchains(timed.event)) &&
        timed.record->type == PERF_RECORD_SAMPLE && !run->dispatcher.view->see_stored)
        return hold_or_dispatch(run, timed);
    return LIKELY(timed.record->type == PERF_RECORD_SAMPLE) ? dispatch_sample(run, timed)
                                                            : apply_side_band(run, timed);
}

static int apply_until(struct run_state *run, uint64_t limit)
{
    for (struct timed_record timed; time_order_take(&run->order, run->header, limit, &timed);)
        TRY(apply(run, timed));
    return 0;
}

static int apply_what_is_safe(struct run_state *run)
{
    uint64_t safe_time;

    TRY(time_order_end_round(&run->order, &safe_time));
    return apply_until(run, safe_time);
}

static int end_round(struct run_state *run, const struct record *record)
{
    run->order.has_rounds = true;
    TRY(apply_what_is_safe(run));
    TRY(dispatch_other(run, record, NULL));

    /* Whoever watches a live pipe should not wait for a batch to fill. */
    return reader_would_wait(run->session->reader) ? dispatcher_drain(&run->dispatcher) : 0;
}

static int take_untimed_record(struct run_state *run, const struct record *record)
{
    struct session *session = run->session;

    if (record->type == RECORD_FINISHED_ROUND && reader_has_rounds(session->reader))
        return end_round(run, record);
    if (record->type == RECORD_BUILD_ID) {
        struct cursor entry = cursor_over(record, record->size, false);
        TRY(dispatcher_drain(&run->dispatcher)); /* it may change a binary that workers use */
        TRY(catalog_add_build_ids(&session->machine.catalog, entry));
    }
    run->has_trace |= record->type == RECORD_AUXTRACE;
    if (!record_type_name(record->type) && run->unknown_records++ == 0)
        run->first_unknown_type = record->type;
    return dispatch_other(run, record, NULL);
}

static inline int take_record(struct run_state *run, const struct record *record)
{
    if (UNLIKELY(record->type != PERF_RECORD_SAMPLE) &&
        (record->type >= RECORD_FIRST_TOOL_TYPE || !record_type_name(record->type)))
        return take_untimed_record(run, record);

    struct timed_record timed = {record, record_event(run->header, record)};
    if (UNLIKELY(!timed.event)) {
        run->unattributed_samples++;
        return dispatcher_pass(&run->dispatcher, record);
    }
    /* Without times on the side-band records, only the stored order keeps them in their place. */
    uint64_t time = timed.event->layout.trailer_time ? record_time(timed.event, record) : 0;
    if (UNLIKELY(time == 0 || time == UINT64_MAX))
        return apply(run, timed);
    return time_order_add(&run->order, timed, time, reader_chunk(run->session->reader));
}

static void report_progress(const struct session *session)
{
    uint64_t done;
    uint64_t total;

    reader_progress(session->reader, &done, &total);
    notify_progress(session->options.notifier, "reading", done, total);
}

/* Sets `read_result` rather than fail with it, since what came before damage is still delivered. */
static int read_records(struct run_state *run, int *read_result)
{
    struct reader *reader = run->session->reader;
    struct view *view = run->dispatcher.view;
    const struct record *record;

    for (uint64_t count = 0; (*read_result = reader_next(reader, &record)) > 0; count++) {
        if (UNLIKELY(view->see_stored))
            TRY(view->see_stored(view, record, reader_offset_of(reader, record)));
        TRY(take_record(run, record));
        if (UNLIKELY(time_order_is_overdue(&run->order, reader)))
            TRY(apply_what_is_safe(run));
        if (UNLIKELY(count % RECORDS_BETWEEN_PROGRESS == 0))
            report_progress(run->session);
    }
    return 0;
}

static int deliver_all(struct run_state *run)
{
    char read_failure[FAILURE_MESSAGE_SIZE];
    int read_result;
    uint64_t safe_time;

    TRY(dispatcher_start(&run->dispatcher));
    TRY(announce_events(run));
    TRY(read_records(run, &read_result));
    snprintf(read_failure, sizeof(read_failure), "%s", failure_message());

    TRY(time_order_end_round(&run->order, &safe_time));
    TRY(apply_until(run, UINT64_MAX));
    TRY(deferred_flush(&run->deferred));
    TRY(announce_events(run));
    return read_result < 0 ? failure(-read_result, "%s", read_failure) : 0;
}

/* A recorder may count the same loss twice: as it happens, and in the totals at the end. */
static void note_losses(const struct session *session)
{
    const struct session_totals *totals = &session->totals;
    uint64_t lost = MAX(totals->lost_records, totals->lost_samples);

    if (lost)
        notify(session->options.notifier,
               "%" PRIu64 " samples (%.2f%%) were lost while recording; "
               "record with a larger -m, or sample less often",
               lost, 100.0 * (double)lost / ((double)lost + (double)totals->samples));
}

static void note_what_was_skipped(const struct run_state *run)
{
    const struct session *session = run->session;
    const struct notifier *notifier = session->options.notifier;

    note_losses(session);
    if (run->unknown_records)
        notify(notifier, "skipped %" PRIu64 " records of types that perk does not know, such as %u",
               run->unknown_records, run->first_unknown_type);
    if (features_first_unknown(run->header))
        notify(notifier, "skipped header features that perk does not know, such as %u",
               features_first_unknown(run->header));
    if (run->has_trace && !session->options.ignores_traces)
        notify(notifier, "skipped a hardware trace, which perk does not decode");
    if (run->unattributed_samples)
        notify(notifier,
               "skipped %" PRIu64 " samples whose id belongs to no event of the recording",
               run->unattributed_samples);
    if (reader_check_complete(session->reader) < 0)
        notify(notifier, "%s", failure_message());
}

/* Old pipes do not say, and are most likely from a machine like this one. */
static unsigned elf_machine_of(const struct header *header)
{
#ifdef __aarch64__
    const char *own = "aarch64";
#else
    const char *own = "x86_64";
#endif
    const char *arch =
        *header_string(header, FEATURE_ARCH) ? header_string(header, FEATURE_ARCH) : own;

    if (strcmp(arch, "x86_64") == 0 || strcmp(arch, "x86") == 0)
        return EM_X86_64;
    if (strcmp(arch, "aarch64") == 0 || strcmp(arch, "arm64") == 0)
        return EM_AARCH64;
    return arch[0] == 'i' && ends_with(arch, "86") ? EM_386 : EM_NONE;
}

int session_run(struct session *session, struct view *view)
{
    if (session->has_run)
        return failure(EINVAL, "a session can be run only once");
    session->has_run = true;

    const struct header *header = &session->reader->header;
    struct run_state run = {
        .session = session,
        .header = header,
        .dispatcher = {.view = view,
                       .resolver_setup = {&session->locations, session->machine.catalog.unknown,
                                          elf_machine_of(header),
                                          session->options.max_stack ?: SIZE_MAX},
                       .spent_chunks = &session->reader->spent_chunks,
                       .outdated_snapshots = &session->machine.outdated_snapshots,
                       .workers =
                           view->is_serial || view->see_stored ? 1 : session_workers(session)},
        .deferred = {dispatch_completed, &run, &session->reader->spent_chunks},
    };
    int result = deliver_all(&run);

    if (result == -EBADMSG && run.dispatcher.damaged_record)
        result = reader_blame(session->reader, run.dispatcher.damaged_record);
    if (result == 0 && session->options.is_strict)
        result = reader_check_complete(session->reader);
    dispatcher_release(&run.dispatcher);
    time_order_release(&run.order);
    deferred_release(&run.deferred);
    map_release(&run.last_counts);
    chunks_free(&session->reader->spent_chunks);
    notify_progress(session->options.notifier, NULL, 0, 0);
    if (result == 0)
        note_what_was_skipped(&run);
    return result;
}

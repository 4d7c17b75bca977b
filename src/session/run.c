/* The serial part of a session: orders runs and side-band records, and applies the latter. */
#include "format/architecture.h"
#include "format/feature_text.h"
#include "machine/preloader.h"
#include "session/deferred.h"
#include "session/dropped_programs.h"
#include "session/filter/chain.h"
#include "session/partial.h"
#include "session/scanner.h"
#include "session/session_state.h"
#include "session/time_order.h"
#include "session/trace/trace.h"

#include <elf.h>
#include <inttypes.h>

enum {
    RECORDS_BETWEEN_PROGRESS = 1 << 12
};

struct run_state {
    struct session *session;
    const struct header *header;
    struct scanner scanner;
    struct time_order order;
    struct feed feed;
    struct deferred_samples deferred;
    struct dropped_programs dropped;
    bool has_new_tasks;
    struct trace *trace;         /* while there is one, it holds the records back */
    struct preloader *preloader; /* may be NULL */
    bool has_trace_info;
    uint64_t unknown_records;
    uint32_t first_unknown_type;
};

static int pass_on(struct run_state *run, struct timed_record timed)
{
    if (run->trace)
        return trace_hold(run->trace, timed);
    return feed_record(&run->feed, timed, machine_now(run->feed.machine));
}

static int pass_on_completed(void *run, const struct record *record, const struct event *event)
{
    return pass_on(run, (struct timed_record){record, event, NOT_STORED});
}

static int apply_side_band(struct run_state *run, struct timed_record timed)
{
    struct feed *feed = &run->feed;

    TRY(feed_apply_side_band(feed, timed.record));
    run->has_new_tasks |= record_starts_task(run->header, timed.record);
    TRY(dropped_programs_see(&run->dropped, run->header, timed.record));
    dropped_programs_end_round(&run->dropped); /* they come in order */
    if (timed.record->type == RECORD_CALLCHAIN_DEFERRED)
        TRY(deferred_complete(&run->deferred, timed.record, timed.event));

    /* An epoch after every mapping would make the next one copy its tree. */
    if (!run->trace && !feed->dispatcher.view->needs_records)
        return dispatcher_pass(&feed->dispatcher, timed.record);
    return pass_on(run, timed);
}

static int hold_or_pass_on(struct run_state *run, struct timed_record sample)
{
    int held = deferred_hold(&run->deferred, sample.record, sample.event);

    TRY(held);
    return held ? dispatcher_pass(&run->feed.dispatcher, sample.record) : pass_on(run, sample);
}

static int show_to_decoder(struct run_state *run, const struct record *record, uint64_t time)
{
    struct decoder *decoder = run->session->decoder;
    return decoder ? decoder->decode(decoder, &run->feed, record, time) : 0;
}

static int apply(struct run_state *run, struct timed_record timed)
{
    if (UNLIKELY(run->session->decoder)) {
        uint64_t time = record_time(timed.event, timed.record);
        TRY(show_to_decoder(run, timed.record, time == UINT64_MAX ? 0 : time));
    }
    if (UNLIKELY(timed.record->type != PERF_RECORD_SAMPLE))
        return apply_side_band(run, timed);
    if (UNLIKELY(event_defers_callchains(timed.event)) && !run->feed.dispatcher.view->shows_stored)
        return hold_or_pass_on(run, timed);
    return pass_on(run, timed);
}

/* Plain samples are left to the workers, unless something on this thread has to see each. */
static bool leaves_runs_whole(const struct run_state *run)
{
    return !run->trace && !run->session->decoder &&
           !run->session->options.selection.keeps_stored_order;
}

static int apply_until(struct run_state *run, uint64_t limit)
{
    for (const struct waiting_run *first; (first = time_order_first(&run->order, limit));) {
        struct order_key key = {first->time, first->run->serial};

        if (first->run->plain_samples && leaves_runs_whole(run)) {
            TRY(feed_run(&run->feed, time_order_take_run(&run->order), key.time));
        } else {
            TRY(dispatcher_reach(&run->feed.dispatcher, key));
            TRY(apply(run, time_order_take_record(&run->order, run->header)));
        }
    }
    return dispatcher_reach_end(&run->feed.dispatcher, limit);
}

static int end_round(struct run_state *run, const struct record *record, uint64_t offset)
{
    run->order.has_rounds = true;
    TRY(apply_until(run, time_order_end_round(&run->order)));
    TRY(feed_tool_record(&run->feed, record, offset));

    /* Whoever watches a live pipe should not wait for a batch to fill. */
    if (!reader_would_wait(run->session->reader))
        return 0;
    TRY(dispatcher_send(&run->feed.dispatcher)); /* draining alone gives no chunk back */
    return dispatcher_drain(&run->feed.dispatcher);
}

static int start_trace(struct run_state *run, const struct record *info)
{
    run->has_trace_info = true;
    TRY(dispatcher_reach_end(&run->feed.dispatcher, UINT64_MAX));
    TRY(dispatcher_drain(&run->feed.dispatcher));
    TRY(trace_open(&run->feed, info, &run->trace));
    run->feed.dispatcher.keeps_memory = run->trace;
    return 0;
}

static int take_tool_record(struct run_state *run, const struct record *record, uint64_t offset)
{
    struct session *session = run->session;

    TRY(show_to_decoder(run, record, 0));
    if (record->type == RECORD_FINISHED_ROUND && reader_has_rounds(session->reader))
        return end_round(run, record, offset);
    if (record->type == RECORD_BUILD_ID) {
        struct cursor entry = cursor_over(record, record->size, false);
        TRY(dispatcher_drain(&run->feed.dispatcher)); /* it may change a binary that workers use */
        if (run->preloader)
            preloader_stop(run->preloader);
        TRY(catalog_add_build_ids(&session->machine.catalog, entry));
    }
    if (record->type == RECORD_AUXTRACE_INFO && !session->options.itrace.is_off &&
        !run->has_trace_info)
        TRY(start_trace(run, record));
    if (record->type == RECORD_AUXTRACE && run->trace)
        TRY(trace_add_data(run->trace, record));
    if (!record_type_name(record->type) && run->unknown_records++ == 0)
        run->first_unknown_type = record->type;
    return feed_tool_record(&run->feed, record, offset);
}

static int take_record(struct run_state *run, const struct record *record)
{
    struct reader *reader = run->session->reader;
    uint64_t offset = reader_offset_of(reader, record);

    run->session->totals.stored[record_type_name(record->type) ? record->type : 0]++;
    if (!record_is_from_kernel(record))
        return take_tool_record(run, record, offset);

    struct timed_record timed = {record, record_event(run->header, record), offset};
    if (!timed.event) {
        run->session->totals.unattributed_samples++;
        return dispatcher_pass(&run->feed.dispatcher, record);
    }
    if (UNLIKELY(run->session->options.selection.keeps_stored_order))
        return apply(run, timed);
    uint64_t time = record_sort_time(timed.event, record);
    return time ? time_order_add(&run->order, reader, timed, time) : apply(run, timed);
}

static int take_run(struct run_state *run, struct run samples, uint64_t time)
{
    run->session->totals.stored[PERF_RECORD_SAMPLE] += samples.plain_samples;
    if (time)
        return time_order_add_run(&run->order, run->session->reader, samples, time);
    time_order_place(&run->order, run->session->reader, &samples);
    TRY(feed_run(&run->feed, samples, 0));
    return dispatcher_reach_end(&run->feed.dispatcher, 0);
}

/* Saves a failure to read rather than return it, since what came before is still delivered. */
static int read_records(struct run_state *run, struct saved_failure *reading)
{
    struct reader *reader = run->session->reader;

    for (size_t unreported = RECORDS_BETWEEN_PROGRESS;; unreported++) {
        const struct record *record;
        struct run samples;
        uint64_t time;

        if (leaves_runs_whole(run) && scanner_take_run(&run->scanner, &samples, &time)) {
            TRY(take_run(run, samples, time));
            unreported += samples.plain_samples;
        } else {
            int result = reader_next(reader, &record);
            if (result <= 0) {
                failure_save(reading, result);
                return 0;
            }
            TRY(take_record(run, record));
        }
        if (time_order_is_overdue(&run->order, reader))
            TRY(apply_until(run, time_order_end_round(&run->order)));
        if (unreported >= RECORDS_BETWEEN_PROGRESS) {
            uint64_t done, total;
            TRY(time_order_check_round(&run->order, reader));
            reader_progress(reader, &done, &total);
            notify_progress(run->session->options.notifier, "reading", done, total);
            unreported = 0;
        }
    }
}

static int deliver_all(struct run_state *run)
{
    struct dispatcher *dispatcher = &run->feed.dispatcher;
    struct saved_failure reading = {0};

    /* In a stream, what identifies a binary may come later, and a JIT map may still grow. */
    if (dispatcher->workers > 1 && !run->session->reader->is_pipe_format)
        TRY(preloader_new(dispatcher->workers, &run->preloader));
    dispatcher->resolver_setup.preloader = run->preloader;
    TRY(dispatcher_start(dispatcher));
    if (run->session->options.plugins.count ||
        selection_needs_order(&run->session->options.selection))
        TRY(plugin_chain_start(&run->session->options, dispatcher, &dispatcher->plugins));
    TRY(scanner_start(&run->scanner, run->session->reader, dispatcher->pool, dispatcher->workers));
    TRY(read_records(run, &reading));
    if (run->session->is_half_swept)
        return out_of_memory();

    time_order_end_round(&run->order);
    TRY(apply_until(run, UINT64_MAX));
    TRY(deferred_flush(&run->deferred));
    TRY(show_to_decoder(run, NULL, UINT64_MAX));
    if (run->trace)
        TRY(trace_feed_all(run->trace));
    TRY(feed_announce_events(&run->feed));
    return failure_restore(&reading);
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
    if (totals->throttles)
        notify(session->options.notifier,
               "the kernel paused sampling %" PRIu64 " times, so samples are missing; "
               "record with a lower -F or a larger -c",
               totals->throttles);
}

static void note_what_was_skipped(const struct run_state *run)
{
    const struct session *session = run->session;
    const struct notifier *notifier = session->options.notifier;

    if (!session->reader->queue) /* its recorder tells of them */
        note_losses(session);
    if (run->unknown_records)
        notify(notifier, "skipped %" PRIu64 " records of types that perk does not know, such as %u",
               run->unknown_records, run->first_unknown_type);
    if (features_first_unknown(run->header))
        notify(notifier, "skipped header features that perk does not know, such as %u",
               features_first_unknown(run->header));
    if (session->totals.trace_errors)
        notify(notifier, "%" PRIu64 " instruction trace errors", session->totals.trace_errors);
    if (run->session->totals.unattributed_samples)
        notify(notifier,
               "skipped %" PRIu64 " samples whose id belongs to no event of the recording",
               run->session->totals.unattributed_samples);
    if (reader_check_complete(session->reader) < 0)
        notify(notifier, "%s", failure_message());

    /* Each file of a series is whole in itself. */
    unsigned partial = session->reader->queue ? 0 : session->totals.partial & ~PARTIAL_IN_SERIES;
    while (partial)
        notify(notifier, "%s %s", session->reader->name, partial_take_reason(&partial));
}

/* The unwinder knows no big-endian stacks. */
static unsigned unwound_machine_of(const struct header *header)
{
    const char *architecture = header_string(header, FEATURE_ARCH);

    return ends_with(architecture, "_be") ? EM_NONE : elf_machine_named(architecture);
}

static int note_dropped_programs(struct run_state *run)
{
    struct session *session = run->session;
    struct dropped_tally tally = dropped_programs_finish(&run->dropped, run->header);

    session->totals.dropped_programs = tally.runs;
    if (session->reader->queue) /* its recorder tells of them */
        return 0;
    return dropped_tally_note(&tally, "the recording is", session->options.notifier);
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
        .feed = {session, header, .totals = &session->totals, .machine = &session->machine,
                 .dispatcher = {view, header, &session->machine,
                                .resolver_setup =
                                    {&session->locations, session->machine.catalog.unknown,
                                     session->gap_marker->key.binary, unwound_machine_of(header),
                                     session->options.max_stack ?: SIZE_MAX,
                                     .no_stack_markers = session->no_stack_markers,
                                     .adds_branches = session->options.selection.adds_branches},
                                .spent_chunks = &session->reader->spent_chunks,
                                .workers = session_workers(session),
                                .selection = session->selection}},
        .deferred = {pass_on_completed, &run, &session->reader->spent_chunks},
    };
    session->machine.counts_running =
        view->needs_parallelism || session->options.selection.parallelism;
    session->dispatcher = &run.feed.dispatcher;
    int result = deliver_all(&run);
    session->dispatcher = NULL;

    if (result == -EBADMSG && run.feed.dispatcher.damaged_record)
        result = reader_blame(session->reader, run.feed.dispatcher.damaged_record);
    if (result == 0 && session->selection)
        result = selection_check_event(session->selection);
    if (result == 0 && session->options.is_strict)
        result = reader_check_complete(session->reader);
    feed_release(&run.feed);
    if (run.feed.dispatcher.plugins)
        result = plugin_chain_end(run.feed.dispatcher.plugins, result);
    if (run.preloader)
        preloader_free(run.preloader);
    if (run.trace)
        trace_free(run.trace);
    scanner_release(&run.scanner);
    time_order_release(&run.order);
    deferred_release(&run.deferred);
    chunks_free(&session->reader->spent_chunks);
    notify_progress(session->options.notifier, NULL, 0, 0);
    if (result == 0)
        result = note_dropped_programs(&run);
    dropped_programs_release(&run.dropped);
    session->totals.partial =
        header->partial | (run.has_new_tasks ? partial_with_new_tasks(header, false) : 0);
    if (result == 0)
        note_what_was_skipped(&run);

    /* When a worker finds the damage, others may have counted samples that lie beyond it. */
    if (result == -EBADMSG && session->options.defers_damage && !run.feed.dispatcher.damaged_record)
        return (session->damage = mem_strdup(failure_message())) ? 0 : -ENOMEM;
    return result;
}

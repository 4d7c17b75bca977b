#include "session/feed.h"

#include "session/session_state.h"

void feed_release(struct feed *feed)
{
    dispatcher_release(&feed->dispatcher);
    map_release(&feed->last_counts);
    lost_mappings_release(&feed->lost_mappings);
}

int feed_announce_events(struct feed *feed)
{
    struct view *view = feed->dispatcher.view;

    TRY(dispatcher_drain(&feed->dispatcher));
    for (; feed->announced_events < feed->header->events.count; feed->announced_events++) {
        const struct event *event = feed->header->events.items[feed->announced_events];
        if (feed->session->selection)
            TRY(selection_add_event(feed->session->selection, event));
        if (view->add_event)
            TRY(view->add_event(view, event));
        dispatcher_add_event(&feed->dispatcher, event);
    }
    return 0;
}

int feed_stop_at_damage(struct feed *feed, const struct record *record)
{
    struct saved_failure damage = {0};

    failure_save(&damage, reader_blame(feed->session->reader, record));
    return dispatcher_drain(&feed->dispatcher) ?: failure_restore(&damage);
}

static int add_parsed(struct feed *feed, const struct sample *sample,
                      const struct thread_state *thread, uint64_t offset)
{
    feed->totals->samples++;
    return dispatcher_add_copy(&feed->dispatcher,
                               (struct batch_item){sample, sample->event, thread, offset,
                                                   sizeof(*sample), ITEM_PARSED_SAMPLE});
}

/* A sample that carries counter values stands for one sample of each counter that has moved. */
static int feed_counters(struct feed *feed, struct timed_record timed,
                         const struct thread_state *thread)
{
    struct sample sample = {0};
    if (sample_parse(timed.event, timed.record, &sample) < 0)
        return feed_stop_at_damage(feed, timed.record);

    const struct sample_counts *counts = &sample.counts;
    for (size_t i = 0; i < counts->count; i++) {
        const unaligned_u64 *words = counts->values + i * counts->stride;
        sample.id = words[counts->id_index];
        sample.event = header_event_by_id(feed->header, sample.id);
        if (!sample.event) {
            feed->totals->unattributed_samples++;
            continue;
        }
        uint64_t stored = map_get(&feed->last_counts, sample.id);
        sample.period = words[0] - (stored ? stored - 1 : 0);
        if (!sample.period)
            continue;
        TRY(map_put(&feed->last_counts, sample.id, words[0] + 1 ?: 1));
        TRY(add_parsed(feed, &sample, thread, timed.offset));
    }
    return dispatcher_pass(&feed->dispatcher, timed.record);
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

static int find_thread(struct feed *feed, struct timed_record timed, uint64_t epoch,
                       const struct thread_state **thread)
{
    uint64_t ids = thread_ids(-1, -1);
    struct sample trailer;

    if (timed.record->type == PERF_RECORD_SAMPLE) {
        ids = sample_thread_ids(timed.event, timed.record);
    } else if (record_is_from_kernel(timed.record)) {
        if (sample_parse_trailer(timed.event, timed.record, &trailer) < 0)
            return feed_stop_at_damage(feed, timed.record);
        if (trailer.tid <= 0)
            take_thread_from_body(timed.record, &trailer);
        ids = thread_ids(trailer.pid, trailer.tid);
    }
    return thread_cache_find(&feed->dispatcher.threads, ids, epoch, thread);
}

static int announce_if_needed(struct feed *feed)
{
    return feed->announced_events < feed->header->events.count ? feed_announce_events(feed) : 0;
}

static bool is_wanted(const struct feed *feed, const struct record *record)
{
    const struct view *view = feed->dispatcher.view;
    return view->needs_records || (view->lists_samples && record->type == RECORD_AUXTRACE_ERROR);
}

int feed_record(struct feed *feed, struct timed_record timed, uint64_t epoch)
{
    const struct event *event = timed.event;
    bool is_sample = timed.record->type == PERF_RECORD_SAMPLE;
    const struct thread_state *thread = NULL;

    if (!is_sample && !is_wanted(feed, timed.record))
        return dispatcher_pass(&feed->dispatcher, timed.record);
    TRY(announce_if_needed(feed));
    TRY(find_thread(feed, timed, epoch, &thread));
    if (is_sample && event_samples(event, PERF_SAMPLE_READ) &&
        event->attr.read_format & PERF_FORMAT_ID)
        return feed_counters(feed, timed, thread);

    feed->totals->samples += is_sample;
    TRY(dispatcher_add(&feed->dispatcher,
                       (struct batch_item){timed.record, event, thread, timed.offset,
                                           timed.record->size,
                                           is_sample ? ITEM_SAMPLE_RECORD : ITEM_OTHER_RECORD}));
    if (UNLIKELY(feed->dispatcher.view->needs_wakers))
        TRY(batch_find_waker(feed->dispatcher.filling, vec_last(&feed->dispatcher.filling->items),
                             &feed->dispatcher.threads, epoch));
    return dispatcher_pass(&feed->dispatcher, timed.record);
}

int feed_run(struct feed *feed, struct run run, uint64_t time)
{
    int result = announce_if_needed(feed);

    if (result < 0) {
        chunk_drop(run.chunk);
        return result;
    }
    feed->totals->samples += run.plain_samples;
    return dispatcher_add_run(&feed->dispatcher, run, time);
}

int feed_tool_record(struct feed *feed, const struct record *record, uint64_t offset)
{
    feed->totals->trace_errors += record->type == RECORD_AUXTRACE_ERROR;
    if (record->type == RECORD_TIME_CONV)
        feed->counter_clock = counter_clock_parse(record);
    return feed_record(feed, (struct timed_record){record, feed->header->events.items[0], offset},
                       machine_now(feed->machine));
}

int feed_apply_side_band(struct feed *feed, const struct record *record)
{
    uint64_t lost = 0;

    if (side_band_check(record) < 0)
        return feed_stop_at_damage(feed, record);
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        TRY(lost_record_parse(record, &lost));
    feed->totals->lost_records += record->type == PERF_RECORD_LOST ? lost : 0;
    feed->totals->lost_samples += record->type == PERF_RECORD_LOST_SAMPLES ? lost : 0;
    if (record->type == PERF_RECORD_LOST && !feed->session->reader->queue &&
        !header_is_from_perk(feed->header))
        TRY(lost_mappings_drop(&feed->lost_mappings, feed->machine));
    feed->totals->throttles += record->type == PERF_RECORD_THROTTLE;
    return machine_apply(feed->machine, record);
}

void *feed_allocate(struct feed *feed, size_t size)
{
    feed->dispatcher.bytes_left -= (int64_t)size;
    return arena_alloc(&feed->dispatcher.filling->arena, size);
}

int feed_synthesized_sample(struct feed *feed, const struct sample *sample,
                            const struct thread_state *thread)
{
    feed->totals->synthesized_samples++;
    TRY(add_parsed(feed, sample, thread, NOT_STORED));
    return dispatcher_pass_made_up(&feed->dispatcher);
}

int feed_synthesized_record(struct feed *feed, const struct record *record)
{
    bool is_from_kernel = record_is_from_kernel(record);
    struct timed_record timed = {record, feed->header->events.items[0]};
    const struct thread_state *thread = NULL;

    TRY(announce_if_needed(feed));
    if (is_from_kernel) {
        timed.event = record_event(feed->header, record);
        TRY(side_band_check(record));
        TRY(feed_apply_side_band(feed, record));
    }
    TRY(find_thread(feed, timed, machine_now(feed->machine), &thread));
    feed->totals->trace_errors += record->type == RECORD_AUXTRACE_ERROR;
    if (!is_wanted(feed, record))
        return 0;
    TRY(dispatcher_add_copy(&feed->dispatcher,
                            (struct batch_item){record, timed.event, thread, NOT_STORED,
                                                record->size, ITEM_OTHER_RECORD}));
    return dispatcher_pass_made_up(&feed->dispatcher);
}

/*
 * The one way from a session to its view. Recorded and synthesized events both enter here, in time
 * order, and are alike from then on. Only the session's thread calls these.
 */
#pragma once

#include "session/dispatcher.h"
#include "session/lost_mappings.h"
#include "session/time_order.h"

/* Set the first five members, and zero the rest. */
struct feed {
    struct session *session;
    const struct header *header;
    struct dispatcher dispatcher;
    struct session_totals *totals;
    struct machine *machine;
    struct map last_counts; /* by id; the value plus one */
    struct lost_mappings lost_mappings;
    size_t announced_events;
    bool has_unusual_events; /* whose samples are not plain */
};

void feed_release(struct feed *feed);

/* Tells the view of the events that it has not heard of, once all that came before is delivered. */
MUST_CHECK int feed_announce_events(struct feed *feed);

/* Delivers what came before a record that has just failed to parse, and then says where it is. */
MUST_CHECK int feed_stop_at_damage(struct feed *feed, const struct record *record);

/* Lets a kernel record other than a sample take effect on the machine and the totals. */
MUST_CHECK int feed_apply_side_band(struct feed *feed, const struct record *record);

MUST_CHECK int feed_find_thread_of_other(struct feed *feed, struct timed_record timed,
                                         const struct thread_state **thread);

/* The thread of a kernel record, as it is now. */
MUST_CHECK static inline int feed_find_thread(struct feed *feed, struct timed_record timed,
                                              const struct thread_state **thread)
{
    const struct sample_layout *layout = &timed.event->layout;
    int32_t task[2] = {-1, -1};

    if (UNLIKELY(timed.record->type != PERF_RECORD_SAMPLE))
        return feed_find_thread_of_other(feed, timed, thread);
    if (LIKELY(layout->tid && timed.record->size >= layout->fixed_size))
        memcpy(task, (const uint8_t *)timed.record + layout->tid, sizeof(task));
    return machine_thread_state(feed->machine, task[0], task[1], thread);
}

MUST_CHECK int feed_unusual_record(struct feed *feed, struct timed_record timed,
                                   const struct thread_state *thread);

/* A kernel record that was read, with the thread that feed_find_thread() gave at its time. */
MUST_CHECK static inline int feed_record(struct feed *feed, struct timed_record timed,
                                         const struct thread_state *thread)
{
    if (UNLIKELY(timed.record->type != PERF_RECORD_SAMPLE ||
                 event_samples(timed.event, PERF_SAMPLE_READ) ||
                 feed->announced_events < feed->header->events.count))
        return feed_unusual_record(feed, timed, thread);
    feed->totals->samples++;
    return dispatcher_add(&feed->dispatcher, timed.record, timed.event, thread, ITEM_SAMPLE_RECORD);
}

/*
 * Feeds the samples that come next in `order`, up to `limit` or a record that needs more than
 * feed_find_thread() and feed_record() do. It gives the same result in half the instructions.
 */
MUST_CHECK int feed_plain_samples(struct feed *feed, struct time_order *order, uint64_t limit);

/* A record that was read and has no sample_id. */
MUST_CHECK int feed_tool_record(struct feed *feed, const struct record *record);

/* Memory for the arrays of the next synthesized sample. NULL, with the message set, if none. */
MUST_CHECK void *feed_allocate(struct feed *feed, size_t size);

/* Its event has been announced, and its arrays come from feed_allocate(). */
MUST_CHECK int feed_synthesized_sample(struct feed *feed, const struct sample *sample,
                                       const struct thread_state *thread);

/* The same for a sample that has no more than these fields, at a fraction of the cost. */
MUST_CHECK static inline int feed_flow_sample(struct feed *feed, const struct event *event,
                                              const struct thread_state *thread,
                                              struct flow_sample sample)
{
    feed->totals->samples++;
    feed->totals->synthesized_samples++;
    return dispatcher_add_flow(&feed->dispatcher, event, thread, sample);
}

/* Any record but a sample, which is copied. One of the kernel's has a sample_id, and takes effect.
 */
MUST_CHECK int feed_synthesized_record(struct feed *feed, const struct record *record);

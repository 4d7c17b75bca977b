/*
 * The one way from a session to its view. Recorded and synthesized events both enter here, in time
 * order, and are alike from then on. Only the session's thread calls these.
 */
#pragma once

#include "format/counter_clock.h"
#include "machine/lost_mappings.h"
#include "session/dispatcher.h"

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
    struct counter_clock counter_clock; /* from the last TIME_CONV */
};

void feed_release(struct feed *feed);

/* Tells the view of the events that it has not heard of, once all that came before is delivered. */
MUST_CHECK int feed_announce_events(struct feed *feed);

/* Delivers what came before a record that has just failed to parse, and then says where it is. */
MUST_CHECK int feed_stop_at_damage(struct feed *feed, const struct record *record);

/* Lets a kernel record other than a sample take effect on the machine and the totals. */
MUST_CHECK int feed_apply_side_band(struct feed *feed, const struct record *record);

/* A kernel record that was read, with the machine's epoch after it. */
MUST_CHECK int feed_record(struct feed *feed, struct timed_record timed, uint64_t epoch);

/* As dispatcher_add_run(). */
MUST_CHECK int feed_run(struct feed *feed, struct run run, uint64_t time);

/* A thread as it is now. The answer is for the next item alone. */
MUST_CHECK static inline int feed_find_thread(struct feed *feed, int32_t pid, int32_t tid,
                                              const struct thread_state **thread)
{
    return thread_cache_find(&feed->dispatcher.threads, thread_ids(pid, tid),
                             machine_now(feed->machine), thread);
}

/* A record that was read and has no sample_id. */
MUST_CHECK int feed_tool_record(struct feed *feed, const struct record *record, uint64_t offset);

/* Memory for the arrays of the next synthesized sample. NULL, with the message set, if none. */
MUST_CHECK void *feed_allocate(struct feed *feed, size_t size);

/* Its event has been announced, and its arrays come from feed_allocate(). */
MUST_CHECK int feed_synthesized_sample(struct feed *feed, const struct sample *sample,
                                       const struct thread_state *thread);

/* The same for a sample that has no more than these fields, at a fraction of the cost. */
MUST_CHECK static ALWAYS_INLINE int feed_flow_sample(struct feed *feed, const struct event *event,
                                                     const struct thread_state *thread,
                                                     struct flow_sample sample)
{
    feed->totals->samples += sample.path_length ?: 1;
    feed->totals->synthesized_samples += sample.path_length ?: 1;
    return dispatcher_add_flow(&feed->dispatcher, event, thread, sample);
}

/* As dispatcher_add_operation(). */
static ALWAYS_INLINE struct operation_sample *feed_operation(struct feed *feed,
                                                             const struct event *const *events,
                                                             unsigned chosen,
                                                             const struct thread_state *thread)
{
    size_t before = feed->dispatcher.filling->items.count;
    struct operation_sample *operation =
        dispatcher_add_operation(&feed->dispatcher, events, chosen, thread);
    size_t added = feed->dispatcher.filling->items.count - before;

    feed->totals->samples += added;
    feed->totals->synthesized_samples += added;
    return operation;
}

/* Any record but a sample, which is copied. One of the kernel's has a sample_id, and takes effect.
 */
MUST_CHECK int feed_synthesized_record(struct feed *feed, const struct record *record);

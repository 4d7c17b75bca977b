/*
 * Cuts time order into batches and takes each through its steps. Only the session's thread calls
 * these, and it does nothing for each sample of a run.
 *
 *     fill -> merge => plugins -> map => fold or sink
 */
#pragma once

#include "machine/resolver.h"
#include "session/batch.h"

struct dispatcher {
    struct view *view;
    const struct header *header;
    struct machine *machine;
    struct resolver_setup resolver_setup;
    struct chunk **spent_chunks;
    unsigned workers;
    struct selection *selection;  /* may be NULL */
    struct plugin_chain *plugins; /* may be NULL; if not, it applies the selection */

    /* Leave the spent chunks and the machine's past alone, since records are being held back. */
    bool keeps_memory;

    /* After a failure: the record that a worker could not parse, if that was the cause. */
    const struct record *damaged_record;

    struct pool *pool;           /* it takes side jobs too */
    struct thread_cache threads; /* for the items that are added singly */

    /* The dispatcher's own. */
    struct batch *filling;
    int64_t samples_left; /* until that is full, like the next */
    int64_t bytes_left;
    size_t batch_bytes;
    bool has_stack_copies;
    VEC(struct merge_step) open_runs; /* whose last samples are yet to be sent */
    struct order_key reached;
    uint64_t sent_batches;
    size_t unfiltered_batches;
    struct batch *filtering;
    bool has_stopped_filtering;
    struct batch_worker **worker_states; /* the last is the fold's */
    VEC(struct batch *) batches;
    VEC(struct batch *) idle_batches;
};

/* The first group of members is set, the rest zeroed. It is to be released even if this fails. */
MUST_CHECK int dispatcher_start(struct dispatcher *dispatcher);
void dispatcher_release(struct dispatcher *dispatcher);

/* Once drained: takes note of what the view needs, now that it has heard of an event. */
void dispatcher_add_event(struct dispatcher *dispatcher, const struct event *event);

/* Hands the batch that is filling to the workers, and works itself if they are behind. */
MUST_CHECK int dispatcher_send(struct dispatcher *dispatcher);

/* Returns once all that has been added or reached is delivered, and no worker is running. */
MUST_CHECK int dispatcher_drain(struct dispatcher *dispatcher);

/* For a run that a plugin ends: delivers what the plugins have kept so far. Nothing may follow. */
MUST_CHECK int dispatcher_deliver_filtered(struct dispatcher *dispatcher);

/* Once drained: drops what the workers and plugins know of threads and addresses. */
void dispatcher_forget(struct dispatcher *dispatcher);

/* Adds a run of plain samples that starts at `time`, and takes over its hold on its chunk. */
MUST_CHECK int dispatcher_add_run(struct dispatcher *dispatcher, struct run run, uint64_t time);

/*
 * The samples of runs that lie before `key` come now: before the next item, and before the next
 * change to the machine. Keys grow until dispatcher_reach_end().
 */
MUST_CHECK int dispatcher_reach(struct dispatcher *dispatcher, struct order_key key);

/* The same for all up to and including `time`. What is added next may be earlier. */
MUST_CHECK int dispatcher_reach_end(struct dispatcher *dispatcher, uint64_t time);

static inline bool dispatcher_is_full(const struct dispatcher *dispatcher)
{
    return dispatcher->samples_left <= 0 || dispatcher->bytes_left <= 0;
}

/* Counts a record towards the batch, so that memory is given back even where samples are few. */
MUST_CHECK static inline int dispatcher_pass(struct dispatcher *dispatcher,
                                             const struct record *record)
{
    dispatcher->bytes_left -= record->size;
    return UNLIKELY(dispatcher_is_full(dispatcher)) ? dispatcher_send(dispatcher) : 0;
}

/* A worker was the last to read a batch's memory, and getting it back takes long. */
static inline void prefetch_ahead_of_writing(const void *place)
{
    prefetch_for_writing((const void *)((uintptr_t)place + (size_t)16 * CACHE_LINE_SIZE));
}

/* The item's data lies in a record that has yet to be passed, or in the batch. */
MUST_CHECK static inline int dispatcher_add(struct dispatcher *dispatcher, struct batch_item item)
{
    batch_items *items = &dispatcher->filling->items;

    prefetch_ahead_of_writing(items->items + items->count);
    dispatcher->samples_left--;
    return vec_push(items, item);
}

/* The same with a copy of the item's data. */
MUST_CHECK int dispatcher_add_copy(struct dispatcher *dispatcher, struct batch_item item);

/* Follows the adding of an item that has no record to pass. */
MUST_CHECK int dispatcher_pass_made_up(struct dispatcher *dispatcher);

/* Makes room in the batch for so many samples from a trace. It may start another. */
MUST_CHECK static ALWAYS_INLINE int dispatcher_reserve(struct dispatcher *dispatcher, size_t count)
{
    if (UNLIKELY(dispatcher->filling->items.count + count > BATCH_SAMPLES))
        TRY(dispatcher_send(dispatcher));
    return vec_reserve(&dispatcher->filling->items, count);
}

MUST_CHECK static ALWAYS_INLINE int dispatcher_add_flow(struct dispatcher *dispatcher,
                                                        const struct event *event,
                                                        const struct thread_state *thread,
                                                        struct flow_sample sample)
{
    size_t count = sample.path_length ?: 1;

    TRY(dispatcher_reserve(dispatcher, count));

    struct batch *batch = dispatcher->filling;
    struct flow_sample *copy = &batch->flow_samples[batch->items.count];
    *copy = sample;
    batch->items.items[batch->items.count] =
        (struct batch_item){copy, event, thread, NOT_STORED, sizeof(sample), ITEM_FLOW_SAMPLE};
    batch->items.count += count;
    batch->has_paths |= sample.path_length != 0;
    dispatcher->samples_left -= (int64_t)count;
    return 0;
}

/*
 * Adds an item for each of `events` that has a bit in `chosen`, if any does. The caller has made
 * room with dispatcher_reserve(), and fills in the operation that this returns.
 */
static ALWAYS_INLINE struct operation_sample *
dispatcher_add_operation(struct dispatcher *dispatcher, const struct event *const *events,
                         unsigned chosen, const struct thread_state *thread)
{
    batch_items *items = &dispatcher->filling->items;
    struct operation_sample *operation = &dispatcher->filling->operation_samples[items->count];
    struct batch_item *next = items->items + items->count;

    prefetch_ahead_of_writing(next);
    prefetch_ahead_of_writing(operation);
    for (; chosen; chosen &= chosen - 1)
        *next++ = (struct batch_item){
            operation,          events[__builtin_ctz(chosen)], thread, NOT_STORED,
            sizeof(*operation), ITEM_OPERATION_SAMPLE};
    dispatcher->samples_left -= next - (items->items + items->count);
    items->count = (size_t)(next - items->items);
    return operation;
}

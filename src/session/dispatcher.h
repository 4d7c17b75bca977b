/*
 * Gathers samples into batches and has the workers deliver them to a view. A batch also carries
 * the chunks and snapshots that were given up while it filled: once it is done, so are all the
 * batches that could refer to them. That is why no sample needs a reference count.
 */
#pragma once

#include "base/pool.h"
#include "format/chunk.h"
#include "session/machine.h"
#include "session/resolver.h"

/* A batch is cut at whichever comes first. Its records and output should stay in the cache. */
enum {
    BATCH_SAMPLES = 2048,
    BATCH_BYTES = 1 << 20,
};

struct batch_item {
    const void *data;
    const struct event *event;
    const struct thread_state *thread;
    uint32_t size; /* of the data */
    enum item_form form;
};

struct batch {
    struct job job;
    struct dispatcher *dispatcher;
    struct text output;
    struct arena arena;
    struct chunk *spent_chunks;
    struct snapshot *outdated_snapshots;
    const struct record *damaged_record;
    uint64_t first_number;
    size_t bytes;
    size_t count;
    struct batch_item items[BATCH_SAMPLES];
};

struct dispatcher {
    struct view *view;
    struct resolver_setup resolver_setup;
    struct chunk **spent_chunks;
    struct snapshot **outdated_snapshots;
    unsigned workers;

    /* After a failure: the record that a worker could not parse, if that was the cause. */
    const struct record *damaged_record;

    /* The dispatcher's own. */
    struct batch *filling;
    uint64_t sent_items;
    struct pool *pool;
    struct worker **worker_states;
    VEC(struct batch *) batches;
    VEC(struct batch *) idle_batches;
};

/* The first five members are set and the rest zeroed. It is to be released even if this fails. */
MUST_CHECK int dispatcher_start(struct dispatcher *dispatcher);
void dispatcher_release(struct dispatcher *dispatcher);

/* Hands the batch that is filling to the workers, and works itself if they are behind. */
MUST_CHECK int dispatcher_send(struct dispatcher *dispatcher);

/* Returns once every sample added so far has been delivered. */
MUST_CHECK int dispatcher_drain(struct dispatcher *dispatcher);

/* Counts a record towards the batch, so that memory is given back even where samples are few. */
MUST_CHECK static inline int dispatcher_pass(struct dispatcher *dispatcher,
                                             const struct record *record)
{
    struct batch *batch = dispatcher->filling;

    batch->bytes += record->size;
    if (UNLIKELY(batch->count == BATCH_SAMPLES || batch->bytes >= BATCH_BYTES))
        return dispatcher_send(dispatcher);
    return 0;
}

/* Adds a record and passes it. The caller must not read it afterwards. */
MUST_CHECK static inline int dispatcher_add(struct dispatcher *dispatcher,
                                            const struct record *record, const struct event *event,
                                            const struct thread_state *thread, enum item_form form)
{
    struct batch_item *item = &dispatcher->filling->items[dispatcher->filling->count++];

    /* A worker was the last to read this memory, and getting it back takes long. */
    __builtin_prefetch((const void *)((uintptr_t)item + (size_t)16 * CACHE_LINE_SIZE), 1);
    *item = (struct batch_item){record, event, thread, record->size, form};
    return dispatcher_pass(dispatcher, record);
}

/*
 * Adds a copy of a sample. Its arrays lie in a record that has yet to be passed, or in the arena of
 * the batch that is filling.
 */
MUST_CHECK int dispatcher_add_parsed(struct dispatcher *dispatcher, const struct sample *sample,
                                     const struct thread_state *thread);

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
    LISTED_CHAIN_BYTES = 48 << 10, /* in place of that, as each word of a chain becomes a line */
};

struct batch_item {
    const void *data;
    const struct event *event;
    const struct thread_state *thread;
    uint32_t size; /* of the data */
    enum item_form form;
};

/* All that most samples from a trace have. There are tens of millions a second. */
struct flow_sample {
    uint64_t ip;
    uint64_t addr;
    uint64_t time;
    uint64_t period;
    struct sample_flow flow;
    int32_t cpu;
    uint16_t misc;
};

/* `sample` has been reset for its event, or last held another flow sample of it. */
static inline void flow_sample_expand(const struct flow_sample *brief,
                                      const struct thread_label *thread, struct sample *sample)
{
    sample->ip = brief->ip;
    sample->addr = brief->addr;
    sample->time = brief->time;
    sample->period = brief->period;
    sample->flow = brief->flow;
    sample->cpu = brief->cpu;
    sample->misc = brief->misc;
    sample->pid = thread->pid;
    sample->tid = thread->tid;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every item has an event */
    sample->id = sample->stream_id = sample->event->ids.items[0];
}

MUST_CHECK int batch_item_parse_other(const struct batch_item *item, struct sample *sample);

/* Sets the sample, form and thread of a delivery, which starts zeroed and is best reused. */
MUST_CHECK static inline int batch_item_parse(const struct batch_item *item,
                                              struct delivery *delivery)
{
    delivery->thread = item->thread;

    /* Parsing a record writes only the fields that it has, so it can follow only its like. */
    if (UNLIKELY(delivery->form != item->form))
        delivery->sample.event = NULL;
    delivery->form = item->form;

    if (LIKELY(item->form == ITEM_SAMPLE_RECORD))
        return sample_parse(item->event, item->data, &delivery->sample);
    if (item->form == ITEM_OTHER_RECORD)
        return batch_item_parse_other(item, &delivery->sample);
    if (item->form == ITEM_PARSED_SAMPLE) {
        delivery->sample = *(const struct sample *)item->data;
        return 0;
    }
    if (UNLIKELY(delivery->sample.event != item->event))
        sample_reset(&delivery->sample, item->event);
    flow_sample_expand(item->data, item->thread->label, &delivery->sample);
    return 0;
}

/* What plugins printed between two items. It starts where the last aside ends. */
struct aside {
    size_t next_item;
    size_t end; /* in the batch's `printed` */
};

/* Other work for the same workers. */
struct side_job {
    struct job job;
    bool is_done;
};

struct batch {
    struct job job;
    struct dispatcher *dispatcher;
    struct text output;
    struct text printed;
    VEC(struct aside) asides;
    struct arena arena;
    struct chunk *spent_chunks;
    struct snapshot *outdated_snapshots;
    const struct record *damaged_record;
    int result; /* these two wait for a commit on the session's thread */
    char message[FAILURE_MESSAGE_SIZE];
    uint64_t first_number;
    size_t bytes;
    size_t count;
    struct batch_item items[BATCH_SAMPLES];
    struct flow_sample flow_samples[BATCH_SAMPLES]; /* untouched without a trace */
};

struct dispatcher {
    struct view *view;
    struct resolver_setup resolver_setup;
    struct chunk **spent_chunks;
    struct snapshot **outdated_snapshots;
    unsigned workers;
    struct selection *selection;  /* may be NULL */
    struct plugin_chain *plugins; /* may be NULL; if not, it applies the selection */

    /* Leave the spent chunks and outdated snapshots alone, since records are being held back. */
    bool keeps_memory;

    /* After a failure: the record that a worker could not parse, if that was the cause. */
    const struct record *damaged_record;

    /* The dispatcher's own. */
    struct batch *filling;
    size_t batch_bytes;
    bool has_stack_copies;
    uint64_t sent_items;
    struct pool *pool;
    struct worker **worker_states;
    VEC(struct batch *) batches;
    VEC(struct batch *) idle_batches;
};

/* The first group of members is set and the rest zeroed. It is to be released even if this fails.
 */
MUST_CHECK int dispatcher_start(struct dispatcher *dispatcher);
void dispatcher_release(struct dispatcher *dispatcher);

/* Fits the size of batches to an event that the view has heard of. */
void dispatcher_add_event(struct dispatcher *dispatcher, const struct event *event);

/* Hands the batch that is filling to the workers, and works itself if they are behind. */
MUST_CHECK int dispatcher_send(struct dispatcher *dispatcher);

/* For a run that a plugin ends: delivers what the plugins have kept so far. Nothing may follow. */
MUST_CHECK int dispatcher_deliver_filtered(struct dispatcher *dispatcher);

/* Returns once every sample added so far has been delivered. */
MUST_CHECK int dispatcher_drain(struct dispatcher *dispatcher);

/* Once drained: drops what the workers and plugins know of addresses. */
void dispatcher_forget(struct dispatcher *dispatcher);

/* Counts a record towards the batch, so that memory is given back even where samples are few. */
MUST_CHECK static inline int dispatcher_pass(struct dispatcher *dispatcher,
                                             const struct record *record)
{
    struct batch *batch = dispatcher->filling;

    batch->bytes += record->size;
    if (UNLIKELY(batch->count == BATCH_SAMPLES || batch->bytes >= dispatcher->batch_bytes))
        return dispatcher_send(dispatcher);
    return 0;
}

/* A worker was the last to read a batch's memory, and getting it back takes long. */
static inline void prefetch_ahead_of_writing(const void *place)
{
    prefetch_for_writing((const void *)((uintptr_t)place + (size_t)16 * CACHE_LINE_SIZE));
}

/* Adds a record and passes it. The caller must not read it afterwards. */
MUST_CHECK static inline int dispatcher_add(struct dispatcher *dispatcher,
                                            const struct record *record, const struct event *event,
                                            const struct thread_state *thread, enum item_form form)
{
    struct batch_item *item = &dispatcher->filling->items[dispatcher->filling->count++];

    prefetch_ahead_of_writing(item);
    *item = (struct batch_item){record, event, thread, record->size, form};
    return dispatcher_pass(dispatcher, record);
}

MUST_CHECK static inline int dispatcher_add_flow(struct dispatcher *dispatcher,
                                                 const struct event *event,
                                                 const struct thread_state *thread,
                                                 struct flow_sample sample)
{
    struct batch *batch = dispatcher->filling;
    struct flow_sample *copy = &batch->flow_samples[batch->count];
    struct batch_item *item = &batch->items[batch->count];

    prefetch_ahead_of_writing(copy);
    prefetch_ahead_of_writing(item);
    *copy = sample;
    *item = (struct batch_item){copy, event, thread, sizeof(sample), ITEM_FLOW_SAMPLE};
    return UNLIKELY(++batch->count == BATCH_SAMPLES) ? dispatcher_send(dispatcher) : 0;
}

/* What the copy points to lies in a record that has yet to be passed, or in the batch's arena. */
MUST_CHECK int dispatcher_add_copy(struct dispatcher *dispatcher, const void *data, size_t size,
                                   const struct event *event, const struct thread_state *thread,
                                   enum item_form form);

MUST_CHECK static inline int dispatcher_add_parsed(struct dispatcher *dispatcher,
                                                   const struct sample *sample,
                                                   const struct thread_state *thread)
{
    return dispatcher_add_copy(dispatcher, sample, sizeof(*sample), sample->event, thread,
                               ITEM_PARSED_SAMPLE);
}

void dispatcher_submit_side_job(struct dispatcher *dispatcher, struct side_job *job);

/* Works until the job is done. */
MUST_CHECK int dispatcher_await(struct dispatcher *dispatcher, const struct side_job *job);

/*
 * A stretch of time order that one worker takes. It also carries what was given up while it
 * filled, and frees that when it is done, since by then so are all the batches that could refer to
 * it. That is why no sample needs a reference count.
 */
#pragma once

#include "base/pool.h"
#include "decode/flow.h"
#include "session/repeat_counters.h"

/* A batch is cut at whichever comes first. Its records and output should stay in the cache. */
enum {
    BATCH_SAMPLES = 2048,
    BATCH_BYTES = 1 << 20,
    LISTED_BYTES = 64 << 10, /* in place of that, if each word of a record becomes a line */
};

struct batch_item {
    const void *data;
    const struct event *event;
    const struct thread_state *thread;
    uint64_t offset;
    uint32_t size; /* of the data */
    enum item_form form;
};

typedef VEC(struct batch_item) batch_items;

/* All that most samples from a trace have. There are tens of millions a second. */
struct flow_sample {
    uint64_t ip;
    uint64_t addr;
    uint64_t time;
    uint64_t period;
    struct sample_flow flow;
    int32_t cpu;
    uint16_t misc;
    uint8_t path_length; /* unless 0, it stands for so many branches, which `ip` points to */
};

static inline const struct flow_event *flow_sample_path(const struct flow_sample *sample)
{
    return (const struct flow_event *)(uintptr_t)sample->ip;
}

/* Makes a single sample of a branch, with the rest from its path's. They may be in one place. */
static inline void flow_sample_of_branch(const struct flow_sample *path,
                                         const struct flow_event *branch,
                                         struct flow_sample *sample)
{
    *sample = (struct flow_sample){branch->ip,
                                   branch->value,
                                   path->time,
                                   path->period,
                                   {branch->flags, branch->length, path->flow.call_depth},
                                   path->cpu,
                                   path->misc};
}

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

/* An operation from a trace. It is a sample of several events, whose items share one of these. */
struct operation_sample {
    uint64_t ip;
    uint64_t addr;
    uint64_t time;
    uint64_t physical_addr;
    uint64_t data_source;
    uint32_t flags; /* BRANCH_* */
    int32_t cpu;
    uint16_t weight;
    uint16_t misc;
    struct sample_simd simd;
};

/* `sample` has been reset, or last held another operation, of any event. */
static inline void operation_sample_expand(const struct operation_sample *brief,
                                           const struct event *event,
                                           const struct thread_label *thread, struct sample *sample)
{
    sample->event = event;
    sample->ip = brief->ip;
    sample->time = brief->time;
    sample->period = event->attr.sample_period;
    sample->addr = brief->addr;
    sample->id = sample->stream_id = event->ids.items[0];
    sample->pid = thread->pid;
    sample->tid = thread->tid;
    sample->cpu = brief->cpu;
    sample->misc = brief->misc;
    sample->simd = brief->simd;
    sample->weight = brief->weight;
    sample->data_source = brief->data_source;
    sample->physical_addr = brief->physical_addr;
    sample->flow = (struct sample_flow){brief->flags};
    sample->sample_type = event->attr.sample_type;
}

MUST_CHECK int batch_item_parse_other(const struct batch_item *item, struct sample *sample);

/* Sets the sample, form and thread of a delivery, which starts zeroed and is best reused. */
MUST_CHECK static inline int batch_item_parse(const struct batch_item *item,
                                              struct delivery *delivery)
{
    delivery->thread = item->thread;
    delivery->offset = item->offset;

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
    if (item->form == ITEM_OPERATION_SAMPLE) {
        if (UNLIKELY(!delivery->sample.event))
            sample_reset(&delivery->sample, item->event);
        operation_sample_expand(item->data, item->event, item->thread->label, &delivery->sample);
        return 0;
    }
    if (UNLIKELY(delivery->sample.event != item->event))
        sample_reset(&delivery->sample, item->event);
    flow_sample_expand(item->data, item->thread->label, &delivery->sample);
    return 0;
}

/* Tells a worker how to merge runs with each other, and with the items that were added singly. */
struct merge_step {
    size_t items_before;  /* so many of those come first */
    struct order_key key; /* then all samples before this */
    uint64_t epoch;       /* of the machine, for these samples */
    struct run run;       /* and then this one joins, unless it is empty */
    uint64_t unsent_from; /* the time before which an earlier batch had its samples */
};

/* What plugins printed between two items. It starts where the last such text ends. */
struct plugin_text {
    size_t next_item;
    size_t end; /* in the batch's `printed` */
};

/* What a worker has looked up for a fold. */
struct resolved_item {
    struct frame ip;
    struct call_stack stack; /* its frames are those of the batch, in turn */
};

struct batch {
    struct job job;
    struct dispatcher *dispatcher;
    uint64_t serial;
    batch_items items;
    VEC(struct merge_step) steps; /* until they are merged into the items */
    struct arena arena;

    struct text output;
    struct batch_worker *lender; /* of that, or NULL */
    struct text printed;
    VEC(struct plugin_text) plugin_texts;
    size_t kept_items;                  /* for the fold */
    VEC(struct resolved_item) resolved; /* one for each, if the view needs any */
    VEC(struct frame) frames;
    const struct record *damaged_record;
    struct saved_failure failure; /* which waits until what came before it is folded */

    /* What was given up. */
    struct chunk *spent_chunks;
    struct cached_thread *outdated_threads[2]; /* by the session's thread, and by the worker */
    uint64_t last_epoch;

    /* The item of a path is followed by room for those of its other samples, which is unset. */
    bool has_paths;

    /* Each lies at the index of its first item. They are untouched without a trace. */
    struct flow_sample flow_samples[BATCH_SAMPLES];
    struct operation_sample operation_samples[BATCH_SAMPLES];
};

/* What a thread needs to take a batch through its steps. */
struct batch_worker {
    unsigned index;
    struct resolver *resolver;
    struct thread_cache threads;
    struct repeat_counters repeats; /* its key is 0 unless it is used */
    struct text output;             /* lent to a batch, since it is still in this CPU's cache */
    atomic_bool has_lent_output;
    run_heap runs;
    batch_items merged;
    struct delivery deliveries[GROUP_SIZE];
};

/* Turns the batch's steps and items into the worker's `merged`. */
MUST_CHECK int batch_merge(struct batch *batch, const struct header *header,
                           struct batch_worker *worker);

/* If the item is a wait that a thread ended, gives it a thread_state that has that waker. */
MUST_CHECK int batch_find_waker(struct batch *batch, struct batch_item *item,
                                struct thread_cache *threads, uint64_t epoch);

/* Gives each sample of a path an item of its own. */
void batch_expand_paths(struct batch *batch);

/* Parses, selects and resolves `items`. Then it maps them, or leaves them in place for the fold. */
MUST_CHECK int batch_map(struct batch *batch, batch_items *items, struct batch_worker *worker);
MUST_CHECK int batch_fold(struct batch *batch, struct batch_worker *worker);

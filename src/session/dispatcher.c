#include "session/dispatcher.h"

#include "session/filter/chain.h"
#include "session/filter/selection.h"

#include <stdio.h>

/* Enough for a call chain, or for what comes before a stack copy. */
enum {
    RECORD_PREFETCH_SIZE = 384
};

struct worker {
    struct resolver *resolver;
    struct delivery deliveries[GROUP_SIZE];
};

int batch_item_parse_other(const struct batch_item *item, struct sample *sample)
{
    const struct record *record = item->data;

    if (record->type < RECORD_FIRST_TOOL_TYPE && record_type_name(record->type))
        return sample_parse_trailer(item->event, record, sample);
    sample_reset(sample, item->event);
    sample->record = record;
    return 0;
}

/* Also prefetches the item a group ahead, which another CPU may be the last to have read. */
static ALWAYS_INLINE int parse(const struct batch *batch, size_t index, struct delivery *delivery)
{
    const struct batch_item *item = &batch->items[index];

    if (index + GROUP_SIZE < batch->count)
        prefetch_range(item[GROUP_SIZE].data, MIN(item[GROUP_SIZE].size, RECORD_PREFETCH_SIZE));
    delivery->number = batch->first_number + index;

    return batch_item_parse(item, delivery);
}

static int is_selected(const struct dispatcher *dispatcher, unsigned worker,
                       const struct delivery *delivery)
{
    if (delivery->form != ITEM_OTHER_RECORD)
        return selection_keeps(dispatcher->selection, worker, delivery);
    return !dispatcher->view->lists_samples ||
           selection_lists_record(dispatcher->selection, delivery);
}

/* Delivers a group of the items from `*next` to `end`, and moves past them. */
static int deliver_group(struct batch *batch, size_t *next, size_t end, unsigned index)
{
    struct view *view = batch->dispatcher->view;
    struct worker *worker = batch->dispatcher->worker_states[index];
    struct delivery_group group = {worker->deliveries, 0, index, &batch->output};
    bool selects = batch->dispatcher->selection && !batch->dispatcher->plugins;
    size_t earlier_output = batch->output.size;
    int parsed = 0;

    /* Those before a damaged sample are still delivered. */
    for (; *next < end && group.count < GROUP_SIZE; ++*next) {
        struct delivery *delivery = &worker->deliveries[group.count];
        if ((parsed = parse(batch, *next, delivery)) < 0)
            break;
        int kept = selects ? is_selected(batch->dispatcher, index, delivery) : 1;
        TRY(kept);
        group.count += (size_t)kept;
    }

    TRY(resolve_group(worker->resolver, worker->deliveries, group.count, view->needs_ips,
                      view->needs_stacks));
    int result = view->deliver(view, &group);
    if (result < 0)
        batch->output.size = MIN(batch->output.size, earlier_output); /* a dump may have flushed */
    if (result < 0 || parsed == 0)
        return result;

    /* Parsing again restores the message. */
    batch->damaged_record = batch->items[*next].data;
    return parse(batch, *next, &worker->deliveries[0]);
}

static int start_worker(const struct dispatcher *dispatcher, struct worker **started)
{
    AUTO_FREE struct worker *worker = mem_aligned(1, sizeof(*worker));
    if (!worker)
        return -ENOMEM;

    TRY(resolver_new(&dispatcher->resolver_setup, &worker->resolver));
    for (size_t i = 0; i < GROUP_SIZE; i++)
        worker->deliveries[i].resolver = worker->resolver;
    *started = TAKE(worker);
    return 0;
}

static int run_batch(struct job *job, unsigned worker)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);
    struct worker **state = &batch->dispatcher->worker_states[worker];

    if (!*state)
        TRY(start_worker(batch->dispatcher, state));

    size_t next = 0;
    size_t printed = 0;
    vec_each(aside, &batch->asides) {
        while (next < aside->next_item)
            TRY(deliver_group(batch, &next, aside->next_item, worker));
        text_add_bytes(&batch->output, batch->printed.bytes + printed, aside->end - printed);
        printed = aside->end;
    }
    while (next < batch->count)
        TRY(deliver_group(batch, &next, batch->count, worker));
    return 0;
}

/* What came before a failure is still shown. */
static int commit_batch(struct job *job, int result)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);

    if (result < 0)
        batch->dispatcher->damaged_record = batch->damaged_record;
    return sink_flush(&batch->dispatcher->view->sink, &batch->output);
}

/* Keeps a failure from the pool, which would not hand back the batches that came before it. */
static int run_batch_for_later(struct job *job, unsigned worker)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);

    batch->result = run_batch(job, worker);
    if (batch->result < 0)
        snprintf(batch->message, sizeof(batch->message), "%s", failure_message());
    return 0;
}

static void empty_batch(struct batch *batch)
{
    chunks_free(&batch->spent_chunks);
    snapshots_free(&batch->outdated_snapshots);
    arena_release(&batch->arena);
    batch->count = batch->bytes = batch->asides.count = batch->printed.size = 0;
}

static int add_batch(struct dispatcher *dispatcher)
{
    TRY(vec_reserve(&dispatcher->batches, 1));
    TRY(vec_reserve(&dispatcher->idle_batches, dispatcher->batches.count + 1));

    struct batch *batch = mem_new(struct batch);
    if (!batch)
        return -ENOMEM;
    batch->job = dispatcher->view->sinks_on_session_thread
                     ? (struct job){.run = run_batch_for_later}
                     : (struct job){.run = run_batch, .commit = commit_batch};
    batch->dispatcher = dispatcher;
    dispatcher->batches.items[dispatcher->batches.count++] = batch;
    return vec_push(&dispatcher->idle_batches, batch);
}

static int recycle_batch(struct dispatcher *dispatcher, struct batch *batch)
{
    empty_batch(batch);
    return vec_push(&dispatcher->idle_batches, batch);
}

static int commit_here(struct dispatcher *dispatcher, struct batch *batch)
{
    int committed = commit_batch(&batch->job, batch->result);

    if (batch->result < 0)
        return failure(-batch->result, "%s", batch->message);
    return committed ?: recycle_batch(dispatcher, batch);
}

/* Returns 1, or 0 if the workers have nothing. */
static int reclaim_job(struct dispatcher *dispatcher)
{
    struct job *job;

    TRY(pool_reclaim(dispatcher->pool, &job));
    if (job && job->run == run_batch)
        TRY(recycle_batch(dispatcher, CONTAINER_OF(job, struct batch, job)));
    else if (job && job->run == run_batch_for_later)
        TRY(commit_here(dispatcher, CONTAINER_OF(job, struct batch, job)));
    else if (job)
        CONTAINER_OF(job, struct side_job, job)->is_done = true;
    return job != NULL;
}

void dispatcher_submit_side_job(struct dispatcher *dispatcher, struct side_job *job)
{
    job->is_done = false;
    pool_submit(dispatcher->pool, &job->job);
}

int dispatcher_await(struct dispatcher *dispatcher, const struct side_job *job)
{
    while (!job->is_done)
        TRY(reclaim_job(dispatcher));
    return 0;
}

static int start_batch(struct dispatcher *dispatcher)
{
    /* Enough that no worker runs dry while another is slow, or while this thread works. */
    size_t max_batches = dispatcher->workers == 1 ? 1 : 4 * dispatcher->workers;

    while (!dispatcher->idle_batches.count)
        TRY(dispatcher->batches.count < max_batches ? add_batch(dispatcher)
                                                    : reclaim_job(dispatcher));
    dispatcher->filling = dispatcher->idle_batches.items[--dispatcher->idle_batches.count];
    return 0;
}

static int hand_over(struct dispatcher *dispatcher, bool with_spent_chunks)
{
    struct batch *batch = TAKE(dispatcher->filling);

    batch->first_number = dispatcher->sent_items;
    dispatcher->sent_items += batch->count;
    if (with_spent_chunks && !dispatcher->keeps_memory)
        batch->spent_chunks = TAKE(*dispatcher->spent_chunks);
    if (!dispatcher->keeps_memory)
        batch->outdated_snapshots = TAKE(*dispatcher->outdated_snapshots);
    if (!batch->count && !batch->asides.count && !batch->spent_chunks && !batch->outdated_snapshots)
        return recycle_batch(dispatcher, batch); /* not worth waking a worker */
    if (dispatcher->view->is_serial || dispatcher->view->see_stored)
        return run_batch_for_later(&batch->job, 0) ?: commit_here(dispatcher, batch);
    pool_submit(dispatcher->pool, &batch->job);
    return 0;
}

static int reclaim_all_jobs(struct dispatcher *dispatcher)
{
    int reclaimed;

    while ((reclaimed = reclaim_job(dispatcher)) > 0)
        continue;
    return reclaimed;
}

int dispatcher_deliver_filtered(struct dispatcher *dispatcher)
{
    TRY(hand_over(dispatcher, false));
    return reclaim_all_jobs(dispatcher);
}

static int submit_batch(struct dispatcher *dispatcher, bool with_spent_chunks)
{
    char message[FAILURE_MESSAGE_SIZE];
    int result =
        dispatcher->plugins ? plugin_chain_filter(dispatcher->plugins, dispatcher->filling) : 0;

    if (result == 0)
        return hand_over(dispatcher, with_spent_chunks);

    /* What came before a plugin's failure is still shown. */
    snprintf(message, sizeof(message), "%s", failure_message());
    TRY(dispatcher_deliver_filtered(dispatcher));
    return failure(-result, "%s", message);
}

int dispatcher_send(struct dispatcher *dispatcher)
{
    TRY(submit_batch(dispatcher, true));
    return start_batch(dispatcher);
}

int dispatcher_drain(struct dispatcher *dispatcher)
{
    /* The caller may be in the middle of a record, so its chunk stays. */
    if (dispatcher->filling)
        TRY(submit_batch(dispatcher, false));
    TRY(reclaim_all_jobs(dispatcher));
    return start_batch(dispatcher);
}

void dispatcher_forget(struct dispatcher *dispatcher)
{
    for (unsigned i = 0; i < dispatcher->workers; i++)
        if (dispatcher->worker_states[i])
            resolver_forget(dispatcher->worker_states[i]->resolver);
    if (dispatcher->plugins)
        plugin_chain_forget(dispatcher->plugins);
}

int dispatcher_add_copy(struct dispatcher *dispatcher, const void *data, size_t size,
                        const struct event *event, const struct thread_state *thread,
                        enum item_form form)
{
    struct batch *batch = dispatcher->filling;
    const void *copy = arena_copy(&batch->arena, data, size);
    if (!copy)
        return -ENOMEM;

    batch->items[batch->count++] = (struct batch_item){copy, event, thread, (uint32_t)size, form};
    batch->bytes += size;
    if (batch->count < BATCH_SAMPLES && batch->bytes < dispatcher->batch_bytes)
        return 0;
    TRY(submit_batch(dispatcher, false));
    return start_batch(dispatcher);
}

int dispatcher_start(struct dispatcher *dispatcher)
{
    if (!(dispatcher->worker_states = mem_zeroed(dispatcher->workers, sizeof(struct worker *))))
        return -ENOMEM;
    dispatcher->batch_bytes = BATCH_BYTES;
    TRY(pool_new(dispatcher->workers, &dispatcher->pool));
    return start_batch(dispatcher);
}

void dispatcher_add_event(struct dispatcher *dispatcher, const struct event *event)
{
    dispatcher->has_stack_copies |= event_has_stack_copies(event);

    const struct view *view = dispatcher->view;
    bool lists_chains = view->lists_samples && view->needs_stacks && !dispatcher->has_stack_copies;
    dispatcher->batch_bytes = lists_chains ? LISTED_CHAIN_BYTES : BATCH_BYTES;
}

void dispatcher_release(struct dispatcher *dispatcher)
{
    if (dispatcher->pool)
        pool_free(dispatcher->pool);
    vec_each(each, &dispatcher->batches) {
        struct batch *batch = *each;
        empty_batch(batch);
        text_release(&batch->output);
        text_release(&batch->printed);
        vec_release(&batch->asides);
        free(batch);
    }
    for (unsigned i = 0; dispatcher->worker_states && i < dispatcher->workers; i++) {
        if (dispatcher->worker_states[i])
            resolver_free(dispatcher->worker_states[i]->resolver);
        free(dispatcher->worker_states[i]);
    }
    free(dispatcher->worker_states);
    vec_release(&dispatcher->batches);
    vec_release(&dispatcher->idle_batches);
}

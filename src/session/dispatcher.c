#include "session/dispatcher.h"

#include "machine/preloader.h"
#include "session/filter/chain.h"

static void batch_worker_free(struct batch_worker *worker)
{
    if (worker->resolver)
        resolver_free(worker->resolver);
    thread_cache_release(&worker->threads);
    repeat_counters_flush(&worker->repeats);
    repeat_counters_release(&worker->repeats);
    text_release(&worker->output);
    vec_release(&worker->runs);
    vec_release(&worker->merged);
    free(worker);
}
DEFINE_AUTO(batch_worker)

static int find_worker(const struct dispatcher *dispatcher, unsigned index,
                       struct batch_worker **found)
{
    if (LIKELY(*found = dispatcher->worker_states[index]))
        return 0;

    AUTO(batch_worker) struct batch_worker *worker = TRY_MEMORY(mem_aligned(1, sizeof(*worker)));
    repeat_counters_init(&worker->repeats, &worker->threads);
    worker->index = index % dispatcher->workers;
    TRY(resolver_new(&dispatcher->resolver_setup, &worker->resolver));
    TRY(thread_cache_init(&worker->threads, dispatcher->machine));
    for (size_t i = 0; i < GROUP_SIZE; i++)
        worker->deliveries[i].resolver = worker->resolver;
    *found = dispatcher->worker_states[index] = TAKE(worker);
    return 0;
}

/* The items stay with the worker, in whose cache they are, unless another thread will need them. */
static int merge(struct batch *batch, struct batch_worker *worker, batch_items **items)
{
    const struct dispatcher *dispatcher = batch->dispatcher;

    *items = &batch->items;
    if (batch->has_paths)
        batch_expand_paths(batch);
    if (!batch->steps.count)
        return 0;
    TRY(batch_merge(batch, dispatcher->header, worker));
    batch->steps.count = 0;
    batch->outdated_threads[1] = TAKE(worker->threads.outdated);
    if (dispatcher->plugins || dispatcher->view->fold) {
        batch_items unmerged = batch->items;
        batch->items = worker->merged;
        worker->merged = unmerged;
    } else {
        *items = &worker->merged;
    }
    return 0;
}

static int merge_for_plugins(struct job *job, unsigned index)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);
    struct batch_worker *worker;
    batch_items *items;

    TRY(find_worker(batch->dispatcher, index, &worker));
    return merge(batch, worker, &items);
}

static void swap_outputs(struct batch *batch, struct batch_worker *worker)
{
    struct text own = batch->output;

    batch->output = worker->output;
    worker->output = own;
}

static int merge_and_map(struct job *job, unsigned index)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);
    const struct dispatcher *dispatcher = batch->dispatcher;
    struct batch_worker *worker;
    batch_items *items;

    TRY(find_worker(dispatcher, index, &worker));
    bool sees_each = dispatcher->selection || dispatcher->plugins;
    worker->repeats.key = sees_each ? 0 : dispatcher->view->repeats;
    worker->repeats.is_for_trace = dispatcher->keeps_memory;
    if (job->commit && !atomic_exchange(&worker->has_lent_output, true))
        swap_outputs(batch, batch->lender = worker);
    TRY(merge(batch, worker, &items));
    if (worker->repeats.is_for_trace && repeat_counters_are_ready(&worker->repeats))
        items->count = repeat_counters_sift(&worker->repeats, items->items, items->count);
    return batch_map(batch, items, worker);
}

/* Keeps a failure from the pool, which would not hand back the batches that came before it. */
static int prepare_fold(struct job *job, unsigned index)
{
    failure_save(&CONTAINER_OF(job, struct batch, job)->failure, merge_and_map(job, index));
    return 0;
}

/* What came before a failure is still shown. */
static int commit_batch(struct job *job, int result)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);

    if (result < 0)
        batch->dispatcher->damaged_record = batch->damaged_record;
    result = sink_flush(&batch->dispatcher->view->sink, &batch->output);
    if (batch->lender) {
        swap_outputs(batch, batch->lender);
        TAKE(batch->lender)->has_lent_output = false;
    }
    return result;
}

static int fold(struct dispatcher *dispatcher, struct batch *batch)
{
    struct saved_failure outcome = {0};
    struct batch_worker *worker;

    TRY(find_worker(dispatcher, dispatcher->workers, &worker));
    failure_save(&outcome, batch_fold(batch, worker));
    if (outcome.result < 0)
        batch->damaged_record = NULL;
    failure_save(&outcome, failure_restore(&batch->failure));
    failure_save(&outcome, commit_batch(&batch->job, outcome.result));
    return failure_restore(&outcome);
}

static void empty_batch(struct batch *batch)
{
    chunks_free(&batch->spent_chunks);
    cached_threads_free(&batch->outdated_threads[0]);
    cached_threads_free(&batch->outdated_threads[1]);
    arena_release(&batch->arena);
    batch->items.count = batch->steps.count = batch->resolved.count = batch->frames.count = 0;
    batch->plugin_texts.count = batch->printed.size = batch->kept_items = 0;
}

static int add_batch(struct dispatcher *dispatcher)
{
    TRY(vec_reserve(&dispatcher->batches, 1));
    TRY(vec_reserve(&dispatcher->idle_batches, dispatcher->batches.count + 1));

    struct batch *batch = TRY_MEMORY(mem_new(struct batch));
    batch->dispatcher = dispatcher;
    dispatcher->batches.items[dispatcher->batches.count++] = batch;
    return vec_push(&dispatcher->idle_batches, batch);
}

static int finish_batch(struct dispatcher *dispatcher, struct batch *batch)
{
    if (dispatcher->view->fold)
        TRY(fold(dispatcher, batch));
    machine_forget_before(dispatcher->machine, batch->last_epoch);
    empty_batch(batch);
    return vec_push(&dispatcher->idle_batches, batch);
}

static void submit_for_view(struct dispatcher *dispatcher, struct batch *batch)
{
    batch->job.run = dispatcher->view->fold ? prepare_fold : merge_and_map;
    batch->job.commit = dispatcher->view->fold ? NULL : commit_batch;
    pool_submit(dispatcher->pool, &batch->job);
}

/* What came before a plugin's failure is still shown. */
static int filter_batch(struct dispatcher *dispatcher, struct batch *batch)
{
    struct saved_failure outcome = {0};

    dispatcher->filtering = batch;
    failure_save(&outcome, plugin_chain_filter(dispatcher->plugins, batch));
    if (outcome.result < 0)
        return dispatcher_deliver_filtered(dispatcher) ?: failure_restore(&outcome);
    if (!batch->items.count && !batch->plugin_texts.count && !batch->spent_chunks &&
        !batch->last_epoch && !batch->outdated_threads[0] && !batch->outdated_threads[1])
        return finish_batch(dispatcher, batch); /* it has nothing to show or to give up */
    submit_for_view(dispatcher, batch);
    return 0;
}

/* Takes the oldest job on to its next step. Returns 1, or 0 if the workers have none. */
static int reclaim_batch(struct dispatcher *dispatcher)
{
    struct job *job;

    TRY(pool_reclaim(dispatcher->pool, &job));
    if (!job)
        return 0;
    if (job->run != merge_for_plugins) {
        TRY(finish_batch(dispatcher, CONTAINER_OF(job, struct batch, job)));
    } else if (!dispatcher->has_stopped_filtering) {
        dispatcher->unfiltered_batches--;
        TRY(filter_batch(dispatcher, CONTAINER_OF(job, struct batch, job)));
    }
    return 1;
}

static int reclaim_all_batches(struct dispatcher *dispatcher)
{
    int reclaimed;

    while ((reclaimed = reclaim_batch(dispatcher)) > 0)
        continue;
    return reclaimed;
}

int dispatcher_deliver_filtered(struct dispatcher *dispatcher)
{
    dispatcher->has_stopped_filtering = true;
    submit_for_view(dispatcher, dispatcher->filtering);
    return reclaim_all_batches(dispatcher);
}

static int start_batch(struct dispatcher *dispatcher)
{
    /* Enough that no worker runs dry while another is slow, or while this thread works. */
    size_t max_batches = dispatcher->workers == 1 ? 1 : 4 * dispatcher->workers;

    while (!dispatcher->idle_batches.count)
        TRY(dispatcher->batches.count < max_batches ? add_batch(dispatcher)
                                                    : reclaim_batch(dispatcher));
    dispatcher->filling = dispatcher->idle_batches.items[--dispatcher->idle_batches.count];
    TRY(vec_reserve(&dispatcher->filling->items, 1));

    /* With many CPUs, a batch must be long enough to be worth finding its start in each run. */
    int64_t samples = 0;
    int64_t bytes = 0;
    vec_each(open, &dispatcher->open_runs) {
        TRY(vec_push(&dispatcher->filling->steps, *open));
        samples += (int64_t)open->run.plain_samples;
        bytes += open->run.end - open->run.next;
    }
    dispatcher->samples_left = MAX(samples, BATCH_SAMPLES);
    dispatcher->bytes_left = MAX(bytes, (int64_t)dispatcher->batch_bytes);
    return 0;
}

/* Notes how far the steps so far take each open run, and lets go of those that they end. */
static void settle_open_runs(struct dispatcher *dispatcher)
{
    struct order_key key = dispatcher->reached;
    size_t kept = 0;

    vec_each(open, &dispatcher->open_runs) {
        if (comes_before_key((struct waiting_run){open->run.last_time, &open->run}, key)) {
            chunk_drop(open->run.chunk);
            continue;
        }
        open->unsent_from = MAX(open->unsent_from, key.time + (open->run.serial < key.serial));
        dispatcher->open_runs.items[kept++] = *open;
    }
    dispatcher->open_runs.count = kept;
}

/* A caller that is in the middle of a record keeps its chunk, and its thread. */
static int hand_over(struct dispatcher *dispatcher, bool is_between_records)
{
    struct batch *batch = TAKE(dispatcher->filling);

    settle_open_runs(dispatcher);
    batch->serial = dispatcher->sent_batches++;
    batch->last_epoch = 0;
    batch->outdated_threads[0] = TAKE(dispatcher->threads.outdated);
    if (is_between_records && !dispatcher->keeps_memory) {
        batch->spent_chunks = TAKE(*dispatcher->spent_chunks);
        batch->last_epoch = machine_now(dispatcher->machine);
    }
    if (!batch->items.count && !batch->steps.count &&
        dispatcher->idle_batches.count + 1 == dispatcher->batches.count)
        return finish_batch(dispatcher, batch); /* not worth waking a worker */
    if (!dispatcher->plugins) {
        submit_for_view(dispatcher, batch);
    } else if (batch->steps.count || dispatcher->unfiltered_batches) {
        dispatcher->unfiltered_batches++;
        batch->job.run = merge_for_plugins;
        batch->job.commit = NULL;
        pool_submit(dispatcher->pool, &batch->job);
    } else {
        TRY(filter_batch(dispatcher, batch));
    }
    return 0;
}

int dispatcher_send(struct dispatcher *dispatcher)
{
    TRY(hand_over(dispatcher, true));
    return start_batch(dispatcher);
}

int dispatcher_drain(struct dispatcher *dispatcher)
{
    if (dispatcher->filling)
        TRY(hand_over(dispatcher, false));
    TRY(reclaim_all_batches(dispatcher));
    pool_quiesce(dispatcher->pool);
    return start_batch(dispatcher);
}

static int add_step(struct dispatcher *dispatcher, struct order_key key, struct run run)
{
    struct batch *batch = dispatcher->filling;

    dispatcher->reached = key;
    return vec_push(&batch->steps, (struct merge_step){batch->items.count, key,
                                                       machine_now(dispatcher->machine), run});
}

int dispatcher_add_run(struct dispatcher *dispatcher, struct run run, uint64_t time)
{
    if (vec_push(&dispatcher->open_runs, (struct merge_step){.run = run}) < 0) {
        chunk_drop(run.chunk);
        return -ENOMEM;
    }
    TRY(add_step(dispatcher, (struct order_key){time, run.serial}, run));
    if (dispatcher_is_full(dispatcher))
        TRY(dispatcher_send(dispatcher));
    dispatcher->samples_left -= (int64_t)run.plain_samples;
    dispatcher->bytes_left -= run.end - run.next;
    return 0;
}

int dispatcher_reach(struct dispatcher *dispatcher, struct order_key key)
{
    return dispatcher->open_runs.count ? add_step(dispatcher, key, (struct run){0}) : 0;
}

int dispatcher_reach_end(struct dispatcher *dispatcher, uint64_t time)
{
    TRY(dispatcher_reach(dispatcher, (struct order_key){time, UINT64_MAX}));
    settle_open_runs(dispatcher);
    return 0;
}

int dispatcher_add_copy(struct dispatcher *dispatcher, struct batch_item item)
{
    item.data = TRY_MEMORY(arena_copy(&dispatcher->filling->arena, item.data, item.size));
    dispatcher->bytes_left -= item.size;
    return dispatcher_add(dispatcher, item);
}

int dispatcher_pass_made_up(struct dispatcher *dispatcher)
{
    if (!dispatcher_is_full(dispatcher))
        return 0;
    TRY(hand_over(dispatcher, false));
    return start_batch(dispatcher);
}

void dispatcher_forget(struct dispatcher *dispatcher)
{
    thread_cache_clear(&dispatcher->threads);
    for (unsigned i = 0; i <= dispatcher->workers; i++) {
        if (dispatcher->worker_states[i]) {
            resolver_forget(dispatcher->worker_states[i]->resolver);
            thread_cache_clear(&dispatcher->worker_states[i]->threads);
        }
    }
    if (dispatcher->plugins)
        plugin_chain_forget(dispatcher->plugins);
}

int dispatcher_start(struct dispatcher *dispatcher)
{
    dispatcher->worker_states = TRY_MEMORY(mem_zeroed(dispatcher->workers + 1, sizeof(void *)));
    dispatcher->batch_bytes = BATCH_BYTES;
    TRY(thread_cache_init(&dispatcher->threads, dispatcher->machine));
    TRY(pool_new(dispatcher->workers, &dispatcher->pool));
    return start_batch(dispatcher);
}

void dispatcher_add_event(struct dispatcher *dispatcher, const struct event *event)
{
    const struct view *view = dispatcher->view;

    dispatcher->has_stack_copies |= event_has_stack_copies(event);
    bool lists_chains = view->lists_samples && view->needs_stacks && !dispatcher->has_stack_copies;
    dispatcher->batch_bytes = lists_chains || view->shows_stored ? LISTED_BYTES : BATCH_BYTES;
    if (dispatcher->resolver_setup.preloader)
        preloader_want(dispatcher->resolver_setup.preloader, view->needs_names,
                       view->needs_sources);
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
        vec_release(&batch->items);
        vec_release(&batch->steps);
        vec_release(&batch->plugin_texts);
        vec_release(&batch->resolved);
        vec_release(&batch->frames);
        free(batch);
    }
    for (unsigned i = 0; dispatcher->worker_states && i <= dispatcher->workers; i++)
        if (dispatcher->worker_states[i])
            batch_worker_free(dispatcher->worker_states[i]);
    vec_each(open, &dispatcher->open_runs)
        chunk_drop(open->run.chunk);
    free(dispatcher->worker_states);
    thread_cache_release(&dispatcher->threads);
    vec_release(&dispatcher->open_runs);
    vec_release(&dispatcher->batches);
    vec_release(&dispatcher->idle_batches);
}

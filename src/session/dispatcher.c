#include "session/dispatcher.h"

static int deliver(const struct batch *batch, const struct queued_sample *queued,
                   struct delivery *delivery)
{
    struct view *view = batch->dispatcher->view;

    TRY(sample_parse(queued->event, queued->record, &delivery->sample));
    delivery->thread = queued->thread;
    if (LIKELY(!queued->counter))
        return view->sample(view, delivery);

    const struct counter_sample *counter = &batch->counters.items[queued->counter - 1];
    struct delivery of_counter = *delivery;
    of_counter.sample.event = counter->event;
    of_counter.sample.id = counter->id;
    of_counter.sample.period = counter->period;
    return view->sample(view, &of_counter);
}

static int run_batch(struct job *job, unsigned worker)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);
    struct dispatcher *dispatcher = batch->dispatcher;
    struct resolver **resolver = &dispatcher->resolvers[worker];

    if (!*resolver)
        TRY(resolver_new(&dispatcher->resolver_setup, resolver));

    struct delivery delivery = {.resolver = *resolver, .worker = worker, .output = &batch->output};
    for (size_t i = 0; i < batch->count; i++) {
        size_t whole_samples = batch->output.size;
        delivery.number = batch->first_number + i;
        int result = deliver(batch, &batch->samples[i], &delivery);
        if (UNLIKELY(result < 0)) {
            batch->output.size = whole_samples;
            return result;
        }
    }
    return 0;
}

/* What came before a failure is still shown. */
static int commit_batch(struct job *job, int result)
{
    struct batch *batch = CONTAINER_OF(job, struct batch, job);

    (void)result;
    return sink_flush(&batch->dispatcher->view->sink, &batch->output);
}

static void empty_batch(struct batch *batch)
{
    chunks_free(&batch->spent_chunks);
    snapshots_free(&batch->outdated_snapshots);
    batch->count = batch->bytes = batch->counters.count = 0;
}

static int add_batch(struct dispatcher *dispatcher)
{
    TRY(vec_reserve(&dispatcher->batches, 1));
    TRY(vec_reserve(&dispatcher->idle_batches, dispatcher->batches.count + 1));

    struct batch *batch = mem_new(struct batch);
    if (!batch)
        return -ENOMEM;
    batch->job = (struct job){.run = run_batch, .commit = commit_batch};
    batch->dispatcher = dispatcher;
    dispatcher->batches.items[dispatcher->batches.count++] = batch;
    return vec_push(&dispatcher->idle_batches, batch);
}

/* Returns 1, or 0 if no batch is with the workers. */
static int reclaim_batch(struct dispatcher *dispatcher)
{
    struct job *job;

    TRY(pool_reclaim(dispatcher->pool, &job));
    if (!job)
        return 0;

    struct batch *batch = CONTAINER_OF(job, struct batch, job);
    empty_batch(batch);
    TRY(vec_push(&dispatcher->idle_batches, batch));
    return 1;
}

static int start_batch(struct dispatcher *dispatcher)
{
    /* Enough that no worker runs dry while another is slow, or while this thread works. */
    size_t max_batches = dispatcher->workers == 1 ? 1 : 4 * dispatcher->workers;

    if (!dispatcher->idle_batches.count)
        TRY(dispatcher->batches.count < max_batches ? add_batch(dispatcher)
                                                    : reclaim_batch(dispatcher));
    dispatcher->filling = dispatcher->idle_batches.items[--dispatcher->idle_batches.count];
    return 0;
}

static void submit_batch(struct dispatcher *dispatcher, bool with_spent_chunks)
{
    struct batch *batch = TAKE(dispatcher->filling);

    batch->first_number = dispatcher->sent_samples;
    dispatcher->sent_samples += batch->count;
    if (with_spent_chunks)
        batch->spent_chunks = TAKE(*dispatcher->spent_chunks);
    batch->outdated_snapshots = TAKE(*dispatcher->outdated_snapshots);
    pool_submit(dispatcher->pool, &batch->job);
}

int dispatcher_send(struct dispatcher *dispatcher)
{
    submit_batch(dispatcher, true);
    return start_batch(dispatcher);
}

int dispatcher_drain(struct dispatcher *dispatcher)
{
    /* The caller may be in the middle of a record, so its chunk stays. */
    if (dispatcher->filling)
        submit_batch(dispatcher, false);
    for (int reclaimed = 1; reclaimed;) {
        reclaimed = reclaim_batch(dispatcher);
        TRY(reclaimed);
    }
    return start_batch(dispatcher);
}

int dispatcher_add_counter(struct dispatcher *dispatcher, struct queued_sample sample,
                           struct counter_sample counter)
{
    if (dispatcher->filling->count == BATCH_SAMPLES) {
        submit_batch(dispatcher, false);
        TRY(start_batch(dispatcher));
    }
    struct batch *batch = dispatcher->filling;
    TRY(vec_push(&batch->counters, counter));
    sample.counter = (uint32_t)batch->counters.count;
    batch->samples[batch->count++] = sample;
    return 0;
}

int dispatcher_start(struct dispatcher *dispatcher)
{
    if (!(dispatcher->resolvers = mem_zeroed(dispatcher->workers, sizeof(struct resolver *))))
        return -ENOMEM;
    TRY(pool_new(dispatcher->workers, &dispatcher->pool));
    return start_batch(dispatcher);
}

void dispatcher_release(struct dispatcher *dispatcher)
{
    if (dispatcher->pool)
        pool_free(dispatcher->pool);
    vec_each(each, &dispatcher->batches) {
        struct batch *batch = *each;
        empty_batch(batch);
        text_release(&batch->output);
        vec_release(&batch->counters);
        free(batch);
    }
    for (unsigned i = 0; dispatcher->resolvers && i < dispatcher->workers; i++)
        if (dispatcher->resolvers[i])
            resolver_free(dispatcher->resolvers[i]);
    free(dispatcher->resolvers);
    vec_release(&dispatcher->batches);
    vec_release(&dispatcher->idle_batches);
}

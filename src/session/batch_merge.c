/* A worker's first step: the samples of a batch in time order, each with its thread. */
#include "session/batch.h"

static int merge_until(const struct merge_step *step, const struct header *header,
                       struct batch_worker *worker)
{
    run_heap *runs = &worker->runs;

    while (runs->count && comes_before_key(runs->items[0], step->key)) {
        const struct run *run = runs->items[0].run;
        const struct record *record = (const struct record *)run->next;
        size_t ids_at = run->event->layout.tid;
        uint64_t ids = ids_at && record->size >= ids_at + sizeof(ids) ? load_u64(run->next + ids_at)
                                                                      : thread_ids(-1, -1);
        const struct thread_state *thread;

        TRY(thread_cache_find(&worker->threads, ids, step->epoch, &thread));
        TRY(vec_push(&worker->merged, (struct batch_item){record, run->event, thread,
                                                          run_offset(run), record->size}));
        run_heap_advance(runs, header);
    }
    return 0;
}

static int join_run(struct merge_step *step, const struct header *header, run_heap *runs)
{
    struct run *run = &step->run;
    uint64_t time = record_sort_time(run->event, (const struct record *)run->next);

    while (time < step->unsent_from)
        if (!run_advance(run, header, &time))
            return 0;
    return run_heap_add(runs, (struct waiting_run){time, run});
}

static int copy_items(const struct batch *batch, size_t *next, size_t end, batch_items *merged)
{
    for (; *next < end; ++*next)
        TRY(vec_push(merged, batch->items.items[*next]));
    return 0;
}

int batch_merge(struct batch *batch, const struct header *header, struct batch_worker *worker)
{
    size_t next = 0;

    worker->runs.count = worker->merged.count = 0;
    vec_each(step, &batch->steps) {
        TRY(copy_items(batch, &next, step->items_before, &worker->merged));
        TRY(merge_until(step, header, worker));
        if (step->run.next)
            TRY(join_run(step, header, &worker->runs));
    }
    return copy_items(batch, &next, batch->items.count, &worker->merged);
}

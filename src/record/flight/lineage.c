/*
 * A task has its name and mappings from its ancestors, so their forks are kept. Where each task
 * starts the next and exits, that line would grow without end.
 */
#include "record/flight/timeline.h"

#include "format/side_band.h"

enum {
    TRUE_GENERATIONS = 64 /* these keep their own parents */
};

/* By tid. A process's mappings count as its main thread's. */
struct lineage {
    struct map changes; /* the moment of its latest fork, name or mapping */
    struct map exits;
    struct map depths;
};

static void lineage_release(struct lineage *lineage)
{
    map_release(&lineage->changes);
    map_release(&lineage->exits);
    map_release(&lineage->depths);
}

static bool has_changed_since(const struct lineage *lineage, int32_t tid,
                              const struct flight_moment *moment)
{
    const struct flight_moment *change = map_get_pointer(&lineage->changes, (uint32_t)tid);
    return change && change > moment;
}

static int skip_parent(struct lineage *lineage, const struct record *record,
                       struct task_record *fork)
{
    const struct flight_moment *birth =
        map_get_pointer(&lineage->changes, (uint32_t)fork->parent_tid);
    struct task_record earlier;

    if (!birth || birth->record->type != PERF_RECORD_FORK)
        return 0;
    TRY(task_record_parse(birth->record, &earlier));
    bool parent_is_process = earlier.pid != earlier.parent_pid;
    if (has_changed_since(lineage, earlier.parent_tid, birth) ||
        (parent_is_process &&
         (fork->pid == fork->parent_pid || has_changed_since(lineage, earlier.parent_pid, birth))))
        return 0;

    fork->parent_tid = earlier.parent_tid;
    /* The record is the backlog's own copy. It has the pid, the parent's, the tid, the parent's. */
    int32_t *ids = (int32_t *)(uintptr_t)record->body;
    ids[1] = earlier.parent_pid;
    ids[3] = earlier.parent_tid;
    /* A reader may forget a task that has exited. */
    const int32_t elders[] = {earlier.parent_tid, earlier.parent_pid};
    for (size_t i = 0; i < COUNT_OF(elders); i++) {
        struct flight_moment *exit = map_get_pointer(&lineage->exits, (uint32_t)elders[i]);
        if (exit)
            exit->is_kept = false;
    }
    return 0;
}

static int visit_fork(struct lineage *lineage, const struct record *record)
{
    struct task_record fork;

    TRY(task_record_parse(record, &fork));
    if (map_get(&lineage->depths, (uint32_t)fork.parent_tid) >= TRUE_GENERATIONS)
        TRY(skip_parent(lineage, record, &fork));
    map_remove(&lineage->exits, (uint32_t)fork.tid);
    return map_put(&lineage->depths, (uint32_t)fork.tid,
                   map_get(&lineage->depths, (uint32_t)fork.parent_tid) + 1);
}

int lineage_shorten(struct flight_timeline *timeline)
{
    CLEANUP(lineage_release) struct lineage lineage = {0};

    vec_each(moment, &timeline->moments) {
        uint32_t type = moment->record->type;
        bool is_mapping = type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2;
        struct task_id task;

        if (!moment->is_kept || !record_task(moment->record, &task))
            continue;
        if (type == PERF_RECORD_FORK)
            TRY(visit_fork(&lineage, moment->record));
        TRY(map_put_pointer(type == PERF_RECORD_EXIT ? &lineage.exits : &lineage.changes,
                            is_mapping ? task.pid : task.tid, moment));
    }
    return 0;
}

/* The part of an entry's key that is the same for every frame of a row: who ran, and its labels. */
#pragma once

#include "views/report/columns.h"

/* A task with room for its labels. It points into itself, so it is never assigned. */
struct task_draft {
    struct entry_task task;
    const struct label *labels[COLUMN_LIMIT];
};

/* Maps each tid and pid of the section's rows to its last name. */
MUST_CHECK int section_name_threads(const struct section *section, struct map *thread_names);

MUST_CHECK int task_draft_fill(struct task_draft *draft, struct labeler *labeler, unsigned worker,
                               const struct map *thread_names, const struct profile_row *row);

static inline size_t labels_size(const struct labeler *labeler)
{
    return labeler->column_count * sizeof(const struct label *);
}

static inline uint64_t entry_task_hash(const struct labeler *labeler, const struct entry_task *task)
{
    uint64_t hash = hash_bytes(task, offsetof(struct entry_task, labels));
    return task->labels ? hash_mix(hash, hash_bytes(task->labels, labels_size(labeler))) : hash;
}

/* Those without labels are all interned. */
static inline bool entry_tasks_are_equal(const struct labeler *labeler, const struct entry_task *a,
                                         const struct entry_task *b)
{
    return a == b || (a->labels && memcmp(a, b, offsetof(struct entry_task, labels)) == 0 &&
                      memcmp(a->labels, b->labels, labels_size(labeler)) == 0);
}

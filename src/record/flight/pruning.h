/* Finds the mappings, names and forks without which a sample could not be named. */
#pragma once

#include "record/flight/timeline.h"

struct task_id {
    uint32_t pid;
    uint32_t tid;
};

/* Whom a state record is about. False if it is about no task. */
bool record_task(const struct record *record, struct task_id *task);

/*
 * In a sorted timeline, sets `is_kept` on the state records that are needed by the records which
 * have it already, or by what the `living` tasks may yet do.
 */
MUST_CHECK int pruning_mark(struct flight_timeline *timeline, const struct task_id *living,
                            size_t living_count);

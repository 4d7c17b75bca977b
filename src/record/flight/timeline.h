/* Records from the rings and the backlog, in place, to be put in order of time and pruned. */
#pragma once

#include "format/header.h"

struct flight_moment {
    uint64_t time;
    const struct record *record;
    size_t order; /* settles ties */
    bool is_from_ring;
    bool is_late; /* belongs to the next file */
    bool is_kept;
};

struct flight_timeline {
    const struct header *header;
    VEC(struct flight_moment) moments;
    uint64_t complete_since; /* records before this time have been overwritten */
    uint64_t wanted_since;   /* what ended before this time is for no file to come */
};

/* Sets the moment's time from its record. */
MUST_CHECK int timeline_add(struct flight_timeline *timeline, struct flight_moment moment);
void timeline_sort(struct flight_timeline *timeline);
void timeline_release(struct flight_timeline *timeline);

/* Whether the record stays true after its time, as a mapping does and a sample does not. */
bool record_is_state(const struct record *record);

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

/*
 * Rewrites kept forks far down such a line to name the grandparent, where that passes on the same.
 * The next pruning then finds no need for the tasks in between.
 */
MUST_CHECK int lineage_shorten(struct flight_timeline *timeline);

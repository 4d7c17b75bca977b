/*
 * The records that a later file will need, kept outside the rings as the kernel wrote them:
 * mappings, names and forks, and any samples that were drained but are not yet to be written.
 *
 * It is pruned in steps: backlog_mark(), copy and drain the rings, backlog_select(),
 * backlog_keep().
 */
#pragma once

#include "base/text.h"
#include "record/flight/timeline.h"

/* A zeroed one is empty. */
struct backlog {
    struct text log; /* its owner adds to it */
    struct text spare;
    size_t pruned_size;
    uint64_t complete_since; /* samples before this time were dropped for want of room */

    size_t marked_size;
    size_t cut_size; /* samples that are added past it are late */
    VEC(struct task_id) living;
};

void backlog_release(struct backlog *backlog);

/* Whether it has grown enough to repay a pruning that also reads `other_size` bytes of rings. */
bool backlog_wants_pruning(const struct backlog *backlog, size_t other_size);

/* Asks the kernel which tasks are left. All that the others ever did is in the rings by now. */
MUST_CHECK int backlog_mark(struct backlog *backlog);

/*
 * Adds the backlog to the timeline, sorts that, and leaves in it the samples from `since` on, with
 * at most `room` bytes of the backlog's own, and the state that they or later samples can need.
 */
MUST_CHECK int backlog_select(struct backlog *backlog, struct flight_timeline *timeline,
                              uint64_t since, size_t room);

/* Forgets what was not selected; if `consumes`, also samples that are not late. Ends the timeline.
 */
MUST_CHECK int backlog_keep(struct backlog *backlog, const struct flight_timeline *timeline,
                            bool consumes);

/*
 * A task has its name and mappings from its ancestors, so their forks are kept. Where each task
 * starts the next and exits, that line would grow without end.
 */
#pragma once

#include "record/flight/timeline.h"

/*
 * Rewrites kept forks far down such a line to name the grandparent, where that passes on the same.
 * The next pruning then finds no need for the tasks in between.
 */
MUST_CHECK int lineage_shorten(struct flight_timeline *timeline);

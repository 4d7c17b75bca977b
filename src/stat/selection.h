/* Which events to count, besides or instead of those that the user named. */
#pragma once

#include "kernel/event_syntax.h"

enum {
    SELECTION_MAX_DETAIL = 3
};

/* Adds perf's default events if `specs` is empty, and then those for `detail` times -d. */
MUST_CHECK int selection_complete(struct event_specs *specs, unsigned detail);

/* Keeps to user space or to the kernel those events that have no modifier for it. */
void selection_restrict(struct event_specs *specs, bool to_kernel);

/* Whether no event can be told apart by task, as those of memory controllers cannot. */
bool selection_is_uncore(const struct event_specs *specs);

/* The groups that Intel's cores demand around some events. */
#pragma once

#include "kernel/event_syntax.h"

/* Top-down events are parts of `slots`, so those from `first` on go into a group that it leads. */
MUST_CHECK int intel_groups_add_slots(struct event_specs *specs, size_t first);

/* On some cores, `mem-loads` tells the source of its data only behind `mem-loads-aux`. */
MUST_CHECK int intel_groups_add_loads_aux(struct event_specs *specs);

/* Whether it can only be counted, for the sake of those groups. */
bool intel_groups_forbid_sampling(const struct event_specs *specs, size_t index);

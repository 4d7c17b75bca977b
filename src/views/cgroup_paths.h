/* The paths of the cgroups that a recording names. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "format/sample.h"

/* Takes note of a PERF_RECORD_CGROUP: `paths` maps each id to a string in `strings`. */
MUST_CHECK int cgroup_paths_note(struct map *paths, struct arena *strings,
                                 const struct record *record);

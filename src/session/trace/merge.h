/* Interleaves sources of synthesized events by time. This knows no trace format. */
#pragma once

#include "base/vec.h"

struct trace_source {
    uint64_t time; /* of its next event */
    uint32_t rank; /* decides among equal times */

    /* Feeds its events up to and including `until`, and moves `time` on. Returns 0 at its end. */
    int (*advance)(struct trace_source *source, uint64_t until);
};

/* A zeroed one is empty. */
struct trace_merge {
    VEC(struct trace_source *) heap;
};

MUST_CHECK int trace_merge_add(struct trace_merge *merge, struct trace_source *source);

/* Feeds all events up to and including `until`. */
MUST_CHECK int trace_merge_advance(struct trace_merge *merge, uint64_t until);

/* How large each CPU's rings are, from the rate and size of samples. */
#pragma once

#include "kernel/event_syntax.h"

struct ring_size {
    uint64_t size;
    uint64_t smallest; /* that it may shrink to */
    uint64_t largest_sample;
};

struct ring_sizes {
    struct ring_size forward;
    struct ring_size backward; /* zeroed if no event overwrites */
};

/* `wanted` is the user's size for rings with samples, and `window` the time to hold. Either can be
 * 0. */
MUST_CHECK int ring_sizes_choose(struct ring_sizes *sizes, const struct event_specs *specs,
                                 size_t cpu_count, uint64_t wanted, uint64_t window);

/* Halves one of the two. False if neither may be smaller. */
bool ring_sizes_shrink(struct ring_sizes *sizes);

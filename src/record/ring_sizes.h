/* How large each CPU's rings are, from the rate and size of samples. */
#pragma once

#include "kernel/event_syntax.h"
#include "kernel/policy.h"

struct ring_size {
    uint64_t size;
    uint64_t smallest; /* that it may shrink to */
    uint64_t largest_sample;
};

struct ring_sizes {
    struct ring_size forward;
    struct ring_size backward;  /* zeroed if no event overwrites */
    struct ring_size side_band; /* zeroed if those records go to the forward ring */
    bool was_shrunk;            /* a ring for samples was */
};

/*
 * `wanted` is the user's size for rings with samples, and `window` the time to hold. Either can be
 * 0. The sizes fit what the user may lock, if they can and no other recording has a part of that.
 */
MUST_CHECK int ring_sizes_choose(struct ring_sizes *sizes, const struct event_specs *specs,
                                 size_t cpu_count, uint64_t wanted, uint64_t window,
                                 const struct policy *policy);

/* Takes a step towards less memory. False if there is none. */
bool ring_sizes_shrink(struct ring_sizes *sizes);

/*
 * The defaults of --call-graph auto. A sample takes the whole size of its stack copy in a ring, so
 * that size, the rate and the rings that the user may lock have to suit each other.
 */
#pragma once

#include "kernel/event_syntax.h"
#include "kernel/policy.h"
#include "record/recorder.h"

enum {
    SMALL_AUTO_COPY_SIZE = 32768
};

/*
 * Enlarges default copies where the rings can take that, if need be at less than a default
 * frequency, and has the kernel wake the pump early.
 */
MUST_CHECK int stack_copies_fit(struct event_specs *specs, const struct record_options *options,
                                const struct policy *policy);

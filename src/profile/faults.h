/* For quality.c: where a profile lacks names or callers, and what would mend that. */
#pragma once

#include "profile/profile.h"

enum stack_source {
    STACKS_FROM_TRACE,
    STACKS_FROM_FRAME_POINTERS, /* or none at all */
    STACKS_FROM_BRANCHES,       /* --call-graph lbr */
    STACKS_FROM_COPIES,         /* --call-graph dwarf */
    STACKS_UNWOUND_LIVE,        /* --call-graph auto */
};

enum stack_source stack_source_of(const struct event *event);

bool binary_is_c_library(const struct binary_spec *spec);

struct fault_site {
    const struct session *session;
    const struct event *event;
    const struct binary_spec *binary; /* that with most of the fault */
    unsigned cpumode;
    uint32_t depth; /* of the deepest stack that has the fault */
};

const char *remedy_for_names(const struct fault_site *site);
const char *remedy_for_frame_limit(const struct fault_site *site);
const char *remedy_for_small_copy(const struct fault_site *site);
const char *remedy_for_frame_pointers(const struct fault_site *site);
const char *remedy_for_unwind_rules(const struct fault_site *site);

struct frameless_leaf {
    struct profile_row row;    /* with the samples and the period of all that it stands for */
    struct location *location; /* its innermost in user code */
};

typedef VEC(struct frameless_leaf) frameless_leaves;

/*
 * Lists stacks that the kernel walked by frame pointers from a function without a frame, and which
 * so lack that function's caller. Of a large profile it looks at evenly spaced samples only.
 */
MUST_CHECK int list_frameless_leaves(const struct profile *profile, frameless_leaves *leaves);

/* The innermost location that has [gap] for its caller, or NULL. */
struct location *location_before_gap(const struct session *session, const struct profile_row *row);

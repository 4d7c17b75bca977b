/* What would mend each fault of a profile, given how it was recorded and how it is being read. */
#pragma once

#include "session/session.h"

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
const char *remedy_for_frameless_leaf(const struct fault_site *site);
const char *remedy_for_hooked_return(const struct fault_site *site);
const char *remedy_for_unwind_rules(const struct fault_site *site);

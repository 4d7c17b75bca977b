/* Events as people write them, in perf's syntax: "cycles:u,page-faults". */
#pragma once

#include "base/vec.h"

#include <linux/perf_event.h>

/* An event that has been asked for. Opening it can change it to what the kernel allows. */
struct event_spec {
    struct perf_event_attr attr;
    char *name;
    bool has_chosen_levels; /* u, k or h was given, so it must not be narrowed */
    bool wants_most_precise;
};

/* A zeroed one is empty. */
struct event_specs {
    VEC(struct event_spec) list;
};

/* Appends the events of a comma-separated list. */
MUST_CHECK int event_specs_parse(struct event_specs *specs, const char *text);
void event_specs_release(struct event_specs *specs);

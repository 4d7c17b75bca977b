/* The settings that an intel_pt event has unless its terms say otherwise. They are perf's. */
#pragma once

#include "kernel/event_syntax.h"

static inline bool event_spec_is_pt(const struct event_spec *spec)
{
    return spec->pmu && strcmp(spec->pmu, "intel_pt") == 0;
}

/* One of the PMU's files in caps/, or 0. */
uint64_t pt_capability(const char *name);

/* The bits of `config` that a term sets, or 0. */
uint64_t pt_term_bits(const char *term);

MUST_CHECK int pt_defaults_apply(struct event_spec *spec);

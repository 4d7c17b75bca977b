/* How a recording with an intel_pt event is set up, and what it tells a decoder. */
#pragma once

#include "base/text.h"
#include "kernel/policy.h"
#include "kernel/pt_defaults.h"
#include "record/recorder.h"

/* The intel_pt event, or NULL. */
struct event_spec *pt_setup_find(const struct event_specs *specs);

/* Adapts events that are ready for sampling, and puts the trace first. Always checks -S and -m. */
MUST_CHECK int pt_setup_plan(struct event_specs *specs, const struct record_options *options,
                             const struct policy *policy);

/* Of each CPU's AUX area. */
uint64_t pt_setup_area_size(const struct record_options *options, const struct policy *policy);

/* Adds the AUXTRACE_INFO record. `control` is that of any ring. */
void pt_setup_encode(struct text *out, const struct event_spec *spec,
                     const struct record_options *options,
                     const volatile struct perf_event_mmap_page *control);

/* The time stamp counter, of which the trace has only the low 56 bits. */
uint64_t pt_setup_reference(void);

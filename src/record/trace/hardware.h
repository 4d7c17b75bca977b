/* What differs between the kinds of hardware that write a trace. Each is a row of one table. */
#pragma once

#include "base/text.h"
#include "format/auxtrace_info.h"
#include "kernel/event_syntax.h"
#include "record/recorder.h"

struct trace_plan {
    struct event_spec *spec;
    const struct event_specs *specs; /* which has it */
    const struct record_options *options;
    struct cpu_list cpus; /* where traced code can run */
    uint64_t area_size;
    bool is_per_thread;
    const volatile struct perf_event_mmap_page *control; /* of any ring, once there is one */
};

struct trace_hardware {
    const char *pmu; /* how the names of its PMUs start */
    uint32_t kind;   /* as AUXTRACE_INFO gives it */

    /* Checks the event's terms, and adds those that it needs. Its period is 1 by now. */
    int (*adapt)(const struct trace_plan *plan);
    /* Adds the words of AUXTRACE_INFO. */
    int (*encode_info)(const struct trace_plan *plan, struct text *out);

    bool takes_filters;
    bool follows_threads; /* with --per-thread, each thread has a buffer and not each CPU */
    bool needs_patches;   /* its decoder follows the changes to the kernel's code */
    bool counts_no_laps;  /* the head of an area that is overwritten starts again at each */
};

extern const struct trace_hardware pt_hardware, spe_hardware, etm_hardware;

/* NULL unless the event is a trace. */
const struct trace_hardware *trace_hardware_of(const struct event_spec *spec);

/* Sets a term of `config` to 1, unless the user has given it a value. */
void trace_plan_default(const struct trace_plan *plan, const char *term);

/* Copies the fields that are about time, which the kernel may be changing. */
struct perf_event_mmap_page trace_clock_read(const volatile struct perf_event_mmap_page *control);

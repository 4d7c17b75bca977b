/*
 * Gives the stub to a recording's counters. One that has a program drops the samples that interrupt
 * another BPF program or a system call on a BPF map, so it should have it only while a Python runs.
 * But a child's counter gets its program at the fork or never, and cannot give it up.
 *
 * So such a counter gets a twin with the stub, and children inherit both. One of the two is enabled
 * at a time, which does reach children. The twin has an id of its own, and shares the ring.
 */
#pragma once

#include "kernel/counters.h"
#include "kernel/target.h"
#include "record/runtimes/cpython/programs.h"

/* A zeroed one has nothing to give. */
struct stubs {
    struct counters *counters;
    int program;
    size_t first_twin; /* counter N has its twin so much later, if that is open */
    VEC(size_t) late;  /* those that can have no twin, and get the stub at the first Python */
    bool misses_children;
    bool are_used;
    int rounds_to_repeat;
};

/* A program on a tracepoint or a probe runs in every task, which only a switch is worth. */
static inline bool takes_stub(const struct event_spec *spec)
{
    return spec->is_unwound_live && spec->attr.sample_stack_user && !spec->is_stand_in &&
           (spec->is_off_cpu || (spec->attr.type != PERF_TYPE_TRACEPOINT && !spec->probe_path));
}

static inline enum walk_trigger trigger_of(const struct event_spec *spec)
{
    return spec->attr.type == PERF_TYPE_TRACEPOINT ? WALK_AT_TRACEPOINT : WALK_AT_SAMPLE;
}

/* Adds the twins to `counters`, which then own them. They must have no rings yet. */
MUST_CHECK int stubs_prepare(struct stubs *stubs, const struct event_specs *specs,
                             struct counters *counters, const struct target_options *target,
                             int program);
void stubs_release(struct stubs *stubs);

/* Once, at the first Python. */
MUST_CHECK int stubs_give_late(struct stubs *stubs);

/* Whether that comes too late for a process that runs by then. */
bool stubs_miss(const struct stubs *stubs, pid_t pid);

/* Lets the twins count, or the others. */
MUST_CHECK int stubs_use(struct stubs *stubs, bool are_used);
MUST_CHECK int stubs_end_round(struct stubs *stubs);

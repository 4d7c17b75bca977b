/*
 * Turns context switches into samples of blocked time. A wait starts when a thread leaves its CPU
 * without being preempted, and ends when it next runs. Its sample comes at the end.
 */
#pragma once

#include "record/call_chain.h"

/* Set the first member, and zero the rest. */
struct off_cpu {
    const struct event *event; /* as it is written */
    struct map threads;        /* by tid */
    struct text stack_copy;
};

void off_cpu_release(struct off_cpu *off_cpu);

/* Takes a sample of the event, with its call chain. It precedes the record of its switch. */
MUST_CHECK int off_cpu_note_stack(struct off_cpu *off_cpu, const struct sample *sample);

/* Sees all else, in time order. Adds a sample to `out` if a wait has ended. */
MUST_CHECK int off_cpu_follow(struct off_cpu *off_cpu, const struct delivery *delivery,
                              struct text *out);

/* Adds a switch that starts a wait only if the thread proves to be blocked. */
void off_cpu_encode_guess(struct text *out, const struct event *event, pid_t pid, pid_t tid,
                          uint64_t time);

/* Adds a sample for each thread that is still blocked at `time`, and counts on from there. */
MUST_CHECK int off_cpu_cut(struct off_cpu *off_cpu, uint64_t time, struct text *out);

/* Whether the kernel gives no stacks, so that they must be read while threads are blocked. */
static inline bool off_cpu_reads_stacks(const struct event *event)
{
    return event->attr.exclude_kernel;
}

static inline bool record_is_switch(const struct record *record)
{
    return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

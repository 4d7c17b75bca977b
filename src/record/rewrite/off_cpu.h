/*
 * Turns context switches into samples of blocked time. A wait starts when a thread leaves its CPU
 * without being preempted, and ends when it next runs. Its sample comes at the end.
 */
#pragma once

#include "kernel/target.h"
#include "profile/intervals.h"
#include "record/rewrite/call_chain.h"

/* A zeroed one has no event, and can be released. */
struct off_cpu {
    const struct event *event; /* as it is written */
    struct intervals waits;    /* by tid, each with the sample_id of its switch */
    struct map stacks;         /* by tid */
    struct text stack_copy;
    struct cut_tally cuts; /* of the waits that were written */
    struct text *out;      /* during off_cpu_follow() */
    bool is_in_gap;
};

void off_cpu_release(struct off_cpu *off_cpu);

/* Takes a sample of the event, with its call chain. It precedes the record of its switch. */
MUST_CHECK int off_cpu_note_stack(struct off_cpu *off_cpu, const struct sample *sample,
                                  struct cut_tally cut);

/* Sees all else, in time order. Adds a sample to `out` if a wait has ended. */
MUST_CHECK int off_cpu_follow(struct off_cpu *off_cpu, const struct delivery *delivery,
                              struct text *out);

/* What the recorder adds to the kernel's switches, so that it takes effect in time order. */
enum off_cpu_cue_kind {
    OFF_CPU_GUESS = 1, /* a wait starts, if the thread proves to be blocked */
    OFF_CPU_CUT,       /* each wait gives a sample for its time so far, and counts on */
    OFF_CPU_STOP,      /* the same, but all waits end, because switches will go unseen */
    OFF_CPU_GAP, /* the same, and none starts before the next stop, as some switches were lost */
};

struct off_cpu_cue {
    enum off_cpu_cue_kind kind;
    uint64_t time;
    struct target_thread thread; /* of a guess */
};

void off_cpu_encode_cue(struct text *out, const struct event *event, struct off_cpu_cue cue);

/* Whether the kernel gives no stacks, so that they must be read while threads are blocked. */
static inline bool off_cpu_reads_stacks(const struct event *event)
{
    return event->attr.exclude_kernel;
}

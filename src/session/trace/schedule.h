/*
 * Which thread ran on each CPU, and in which epoch of the machine, at every moment of a recording.
 * It is complete before any trace is decoded, so workers can ask about any time, in any order.
 */
#pragma once

#include "format/tracepoint/formats.h"
#include "machine/machine.h"

struct schedule {
    struct machine *machine;
    struct history epochs;
    struct map cpus; /* to a history of tids */
    struct code_patches patches;
    struct intern_table states;

    /* Without switch records, samples of sched_switch say whose code runs. Otherwise it is NULL. */
    const struct event *switch_event;
    const struct trace_field *next_tid;
};

/* From now on the machine forgets nothing. It is to be released even if this fails. */
MUST_CHECK int schedule_init(struct schedule *schedule, struct machine *machine);
void schedule_release(struct schedule *schedule);

MUST_CHECK int schedule_find_switch_event(struct schedule *schedule, struct trace_formats *formats);

/* The machine has just applied the record. */
MUST_CHECK int schedule_add_record(struct schedule *schedule, const struct sample *trailer,
                                   uint64_t time);

MUST_CHECK int schedule_add_switch_sample(struct schedule *schedule, const struct record *record,
                                          uint64_t time);

/* -1 if the recording does not say. */
int32_t schedule_tid_on(const struct schedule *schedule, int32_t cpu, uint64_t time);

/* The same, but also -1 before the CPU's first switch. The answer holds before `until`. */
int32_t schedule_turn_on(const struct schedule *schedule, int32_t cpu, uint64_t time,
                         uint64_t *until);

/* How many of the patches had been made. */
size_t schedule_patch_count(const struct schedule *schedule, uint64_t time);

/*
 * Equal states are the same pointer. If the process had not mapped `wanted`, unless that is 0, it
 * yields the next mappings that have it.
 */
MUST_CHECK int schedule_state_at(struct schedule *schedule, int32_t tid, uint64_t time,
                                 uint64_t wanted, const struct thread_state **state);

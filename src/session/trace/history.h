/*
 * Which thread ran on each CPU, with which name and mappings, at every moment of a recording. It is
 * complete before any trace is decoded, so workers can ask about any time, in any order.
 */
#pragma once

#include "format/sample.h"
#include "session/machine.h"

struct timeline {
    struct change {
        uint64_t time;
        const void *value;
    } * items;
    size_t count;
    size_t capacity;
};

struct history {
    struct map labels; /* timelines by tid */
    struct map spaces; /* by pid */
    struct map tids;   /* by CPU */
    struct timeline kernel_spaces;
    struct code_patches patches;
    struct intern_table states;
};

void history_init(struct history *history);
void history_release(struct history *history);

/* The machine has just applied the record. Its snapshots are kept for as long as the history. */
MUST_CHECK int history_add_record(struct history *history, struct machine *machine,
                                  const struct sample *trailer, uint64_t time);

/* From `time` on the thread runs on the CPU. `pid` is -1 if it is not known. */
MUST_CHECK int history_add_switch(struct history *history, struct machine *machine, int32_t cpu,
                                  int32_t pid, int32_t tid, uint64_t time);

/* Makes sure that the thread can be asked about. */
MUST_CHECK int history_add_thread(struct history *history, struct machine *machine, int32_t tid);

/* -1 if the recording does not say. */
int32_t history_tid_on(const struct history *history, int32_t cpu, uint64_t time);

/* How many of the patches had been made. */
size_t history_patch_count(const struct history *history, uint64_t time);

/*
 * Any thread may call this; equal states are the same pointer. If the process had not mapped
 * `wanted`, unless that is 0, it yields the next mappings that have it.
 */
MUST_CHECK int history_state_at(struct history *history, int32_t tid, uint64_t time,
                                uint64_t wanted, const struct thread_state **state);

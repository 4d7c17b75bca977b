/*
 * What measuring yields: counts and samples.
 *
 * Threads: these are plain values, which any thread may read.
 */
#ifndef PERK_SAMPLE_H
#define PERK_SAMPLE_H

#include <perk/base.h>

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

PERK_BEGIN_DECLARATIONS

/* What the event's read_format leaves out is 0. Counts come in arrays, so this never grows. */
struct perk_count {
    uint64_t value;
    /* An estimate for all of time_enabled. It is `value` unless the event had to take turns. */
    uint64_t scaled;
    uint64_t time_enabled; /* in nanoseconds */
    uint64_t time_running; /* if this is 0 and time_enabled is not, nothing was counted */
    uint64_t id;
    uint64_t lost; /* records that the ring had no room for */
};

/* A part of each sample, so this never grows either. */
struct perk_registers {
    uint64_t abi;           /* PERF_SAMPLE_REGS_ABI_* */
    uint64_t mask;          /* bits numbered as in <asm/perf_regs.h>; 0 if there are no values */
    const uint64_t *values; /* one for each bit that is set, lowest first */
};

/*
 * A parsed sample. Its pointers lead into the record and are valid as long as that is. A field
 * that was not recorded is 0, except that time, the ids, pid, tid and cpu are all ones, and period
 * is that of the attr.
 *
 * The one that a callback gets has the same `size` in every release, so you may copy it, change the
 * copy and hand that back.
 */
struct perk_sample {
    size_t size;
    size_t event;    /* the index of its event */
    uint64_t fields; /* PERF_SAMPLE_*: what was recorded */
    uint64_t ip;
    uint64_t time;
    uint64_t period;
    uint64_t addr;
    uint64_t id;
    uint64_t stream_id;
    int32_t pid;
    int32_t tid;
    int32_t cpu;
    uint32_t misc; /* PERF_RECORD_MISC_* */

    const uint64_t *callchain; /* innermost first, with the PERF_CONTEXT_* markers */
    size_t callchain_count;
    const void *raw;
    size_t raw_size;
    const struct perf_branch_entry *branches; /* newest first */
    size_t branch_count;
    const uint64_t *branch_counters; /* one for each branch, or NULL */
    uint64_t branch_hw_index;
    struct perk_registers user_registers;
    struct perk_registers interrupt_registers;
    const void *stack; /* a copy of the user stack, from the stack pointer up */
    size_t stack_size;
    const void *aux;
    size_t aux_size;
    const void *counts;     /* PERF_SAMPLE_READ, for perk_sample_get_count() */
    uint64_t counts_format; /* PERF_FORMAT_* */

    uint64_t weight; /* a union perf_sample_weight, with PERF_SAMPLE_WEIGHT_STRUCT */
    uint64_t data_source;
    uint64_t transaction;
    uint64_t physical_addr;
    uint64_t cgroup;
    uint64_t data_page_size;
    uint64_t code_page_size;
};

/* One of the counts in a sample: 0 is the only one, or the group's leader. -ENOENT past the end. */
PERK_API int perk_sample_get_count(const struct perk_sample *sample, size_t index,
                                   struct perk_count *count);

PERK_END_DECLARATIONS

#endif

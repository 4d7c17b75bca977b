/* A sample, parsed. Its arrays point into the record that it came from. */
#pragma once

#include "format/event.h"

struct sample_registers {
    uint64_t abi; /* PERF_SAMPLE_REGS_ABI_* */
    uint64_t mask;
    const unaligned_u64 *values; /* one for each bit of the mask; NULL if there are none */
};

/* The counter values of PERF_SAMPLE_READ: one, or one for each member of the group. */
struct sample_counts {
    uint64_t time_enabled;
    uint64_t time_running;
    uint32_t count;
    uint8_t stride;   /* words from one counter to the next */
    uint8_t id_index; /* words from a value to its id; 0 without PERF_FORMAT_ID */
    uint8_t lost_index;
    const unaligned_u64 *values;
};

struct sample_branch {
    uint64_t from;
    uint64_t to;
    uint64_t flags;
} __attribute__((packed, may_alias));

/* What only a hardware trace tells about a sample. */
struct sample_flow {
    unsigned flags : 24;        /* BRANCH_* */
    uint8_t instruction_length; /* 0 if no instruction ran, as at an interrupt */
    uint32_t call_depth;        /* after the branch */
};

enum simd_set {
    SIMD_NONE,
    SIMD_SVE,
    SIMD_SME,
    SIMD_ASE, /* Advanced SIMD */
};

/* Which of a vector's elements an operation worked on. */
enum simd_predicate {
    SIMD_PREDICATE_UNKNOWN,
    SIMD_PREDICATE_PARTIAL,
    SIMD_PREDICATE_EMPTY,
    SIMD_PREDICATE_FULL,
    SIMD_PREDICATE_DISABLED,
};

/* Only Arm SPE tells this. */
struct sample_simd {
    uint8_t set;       /* enum simd_set */
    uint8_t predicate; /* enum simd_predicate */
};

/* A field that was not recorded is 0, except that pid, tid, cpu, time and the ids are all ones. */
struct sample {
    const struct event *event;
    const struct record *record; /* NULL for a synthesized sample */
    uint64_t ip;
    uint64_t time;
    uint64_t period;
    uint64_t addr;
    uint64_t id;
    uint64_t stream_id;
    int32_t pid;
    int32_t tid;
    int32_t cpu;
    uint16_t misc;
    struct sample_simd simd;

    uint32_t callchain_count; /* with the PERF_CONTEXT_* markers */
    uint32_t raw_size;
    uint32_t branch_count;
    uint32_t stack_size; /* the part of the copy that the kernel filled */
    uint32_t aux_size;
    const unaligned_u64 *callchain;
    const uint8_t *raw;
    const struct sample_branch *branches;
    const uint8_t *stack;
    const uint8_t *aux;

    struct sample_counts counts;
    struct sample_registers user_registers;
    struct sample_registers interrupt_registers;
    const unaligned_u64 *branch_counters;
    uint64_t branch_hw_index;
    uint64_t weight; /* three numbers with PERF_SAMPLE_WEIGHT_STRUCT */
    uint64_t data_source;
    uint64_t transaction;
    uint64_t physical_addr;
    uint64_t cgroup;
    uint64_t data_page_size;
    uint64_t code_page_size;

    struct sample_flow flow;
    uint64_t ipc_instructions; /* both since the last sample that had them */
    uint64_t ipc_cycles;

    uint64_t sample_type; /* of the event that it was last reset for */
};

static inline unsigned sample_cpumode(const struct sample *sample)
{
    return sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* The cost that the processor gave the sample, such as the cycles that a load took. */
static inline uint64_t sample_weight(const struct sample *sample)
{
    return event_samples(sample->event, PERF_SAMPLE_WEIGHT_STRUCT) ? (uint32_t)sample->weight
                                                                   : sample->weight;
}

/* Sets every field to "not recorded". */
void sample_reset(struct sample *sample, const struct event *event);

/*
 * Parses a PERF_RECORD_SAMPLE. Only the fields that `event` records are written, unless `sample`
 * last held another event, so it starts zeroed and is best reused.
 */
MUST_CHECK int sample_parse(const struct event *event, const struct record *record,
                            struct sample *sample);

/* Parses the sample_id that ends any other kernel record. */
MUST_CHECK int sample_parse_trailer(const struct event *event, const struct record *record,
                                    struct sample *sample);

struct cursor;

void sample_parse_counts(struct cursor *cursor, uint64_t format, struct sample_counts *counts);

/*
 * What a profile can tell samples apart by, beyond who ran where. Each trait is one 64-bit value,
 * and one row of the table in traits.c.
 */
#pragma once

#include "profile/trace_printer.h"

enum trait {
    TRAIT_TIME = 1 << 0, /* rounded down to the quantum */
    TRAIT_WEIGHT = 1 << 1,
    TRAIT_INSTRUCTION_LATENCY = 1 << 2,
    TRAIT_PIPELINE_CYCLES = 1 << 3,
    TRAIT_TRANSACTION = 1 << 4,
    TRAIT_CGROUP = 1 << 5,
    TRAIT_CODE_ADDRESS = 1 << 6,
    TRAIT_CODE_PAGE_SIZE = 1 << 7,

    TRAIT_DATA = 1 << 8, /* a location id; one serves all of a heap, a stack and their like */
    TRAIT_DATA_ADDRESS = 1 << 9,
    TRAIT_DATA_SOURCE = 1 << 10,
    TRAIT_DATA_PAGE_SIZE = 1 << 11,
    TRAIT_PHYSICAL_ADDRESS = 1 << 12,

    TRAIT_FROM = 1 << 13, /* a location id */
    TRAIT_FROM_ADDRESS = 1 << 14,
    TRAIT_TO = 1 << 15, /* a location id */
    TRAIT_TO_ADDRESS = 1 << 16,
    TRAIT_BRANCH_OUTCOME = 1 << 17, /* enum branch_outcome */
    TRAIT_BRANCH_CYCLES = 1 << 18,

    TRAIT_TRACE = 1 << 19,  /* the id of a tracepoint's text among the profile's strings */
    TRAIT_FIELDS = 1 << 20, /* likewise, of its chosen fields; see trace_chosen_field() */
    TRAIT_WAKER = 1 << 21,  /* likewise, of a struct waker */
    TRAIT_PARALLELISM = 1 << 22,
    TRAIT_ESTIMATE = 1 << 23,    /* 1 for a wait that has the stack of another */
    TRAIT_BLOCK_START = 1 << 24, /* a location id */
    TRAIT_SIMD = 1 << 26,        /* the set in the second byte, and the predicate in the first */

    /*
     * The id of a location whose offset is the data's link address. For data that is in no program
     * it is unmapped, with an offset of 1, or of 0 if the sample has no address. It has
     * `follows_call` if the sampled instruction is known not to be the one that used the address.
     */
    TRAIT_STATIC_DATA = 1 << 25,

    TRAITS_OF_LOCATIONS =
        TRAIT_DATA | TRAIT_STATIC_DATA | TRAIT_FROM | TRAIT_TO | TRAIT_BLOCK_START,
    TRAITS_OF_STRINGS = TRAIT_TRACE | TRAIT_FIELDS,
    TRAITS_OF_BRANCHES = TRAIT_FROM | TRAIT_FROM_ADDRESS | TRAIT_TO | TRAIT_TO_ADDRESS |
                         TRAIT_BRANCH_OUTCOME | TRAIT_BRANCH_CYCLES | TRAIT_BLOCK_START,
};

/* The lowest bits of a branch's flags. */
enum branch_outcome {
    OUTCOME_MISPREDICTED = 1 << 0,
    OUTCOME_PREDICTED = 1 << 1,
    OUTCOME_IN_TRANSACTION = 1 << 2,
    OUTCOME_ABORTED = 1 << 3,
};

/* Who ended a wait. */
struct waker {
    const struct thread_label *thread; /* NULL unless it is WAKER_THREAD */
    uint32_t kind;                     /* enum waker_kind */
    uint32_t depth : 31;
    uint32_t is_cut : 1;
    uint32_t stack[]; /* location ids, innermost first */
};

/* The name of its thread, or what stands for that. */
static inline const char *waker_name(const struct waker *waker)
{
    return waker->thread                    ? waker->thread->comm
           : waker->kind == WAKER_INTERRUPT ? "[interrupt]"
                                            : "[unknown]";
}

/* What reading traits takes. Workers share it, and only add to its strings. */
struct trait_source {
    uint64_t time_quantum;
    struct intern_table *strings;
    struct trace_printer *printer;
};

/* A sample, or one branch of it. */
struct subject {
    const struct delivery *delivery;
    const struct sample_branch *branch; /* NULL for the sample itself */
    struct frame from;
    struct frame to;
    const struct trait_source *source;
    struct known_trace **known_traces; /* the worker's, for these strings */
    struct text *scratch;              /* likewise */
};

MUST_CHECK int subject_of_branch(const struct delivery *delivery, uint32_t index,
                                 struct subject *subject);

/* Only a branch has TRAITS_OF_BRANCHES. */
MUST_CHECK int trait_read(const struct subject *subject, enum trait trait, uint64_t *value);

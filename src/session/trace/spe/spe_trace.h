/*
 * What the queues of an Arm SPE trace share. Workers turn segments of a queue into operations, and
 * all that is left for the session's thread is to merge those by time and find their threads.
 */
#pragma once

#include "session/trace/spe/cores.h"
#include "session/trace/trace_decoder.h"

/* The events that an operation can be a sample of, in perf's order. */
enum spe_kind {
    SPE_KIND_L1_MISS,
    SPE_KIND_L1_ACCESS,
    SPE_KIND_LLC_MISS,
    SPE_KIND_LLC_ACCESS,
    SPE_KIND_TLB_MISS,
    SPE_KIND_TLB_ACCESS,
    SPE_KIND_BRANCH,
    SPE_KIND_REMOTE_ACCESS,
    SPE_KIND_MEMORY,
    SPE_KIND_INSTRUCTION,
    SPE_KINDS,
};

struct spe_operation {
    struct operation_sample sample; /* with its data address, and without a CPU */
    uint64_t target;                /* of a branch; for damage, its offset in the trace */
    uint64_t previous_target;
    int32_t tid;          /* -1 if the record does not tell */
    uint16_t kinds;       /* a bit for each spe_kind */
    bool is_plain_branch; /* it is known to be neither a call nor a return */
    bool is_damage;
};

/* `clock` is NULL for a trace without time. The time is 0 if the record does not tell. */
void spe_operation_from(const struct spe_record *record, const struct spe_core *core,
                        const struct counter_clock *clock, struct spe_operation *operation);

/* The operation itself if it is a branch, and the branch before it. Returns how many it has. */
uint32_t spe_operation_branches(const struct spe_operation *operation,
                                struct sample_branch branches[2]);

struct spe_segment {
    struct job job;
    struct spe_segment *next;
    const struct spe_segments *owner;
    size_t span;
    size_t first; /* in the span; its records are those that start after that */
    size_t size;
    struct spe_place start; /* from `first` on; a guess, except at the start of a span */
    struct spe_place stop;  /* from the next segment's `first` on */
    VEC(struct spe_operation) operations;
};

/* Set the first five members, and zero the rest. */
struct spe_segments {
    struct pool *pool;
    const struct aux_queue *queue;
    const struct counter_clock *clock;
    struct spe_core core;
    size_t ahead; /* so many segments are decoded before they are needed */

    size_t uncut_span; /* where the next segment starts */
    size_t uncut;
    size_t passed_spans;
    struct spe_segment *yielded;
    struct spe_segment *oldest; /* of those that are not yet yielded */
    struct spe_segment *newest;
    size_t count;
};

/* Yields the next operations, which are valid until the next call, or NULL at the end. */
MUST_CHECK int spe_segments_next(struct spe_segments *segments, const struct spe_segment **segment);

/* No worker is running. */
void spe_segments_release(struct spe_segments *segments);

/* The events that are synthesized from a trace, and what all its queues need to make them. */
#pragma once

#include "session/trace/pt/recording.h"
#include "session/trace/pt/segments.h"

struct pt_trace {
    struct aux_trace *aux;
    struct pt_recording recording;

    /* NULL unless asked for. */
    const struct event *instructions;
    const struct event *branches;
    const struct event *transactions;
    const struct event *synthetic[SYNTHETIC_KINDS];

    uint16_t branch_filter; /* a branch needs one of these flags */
    uint64_t period_ticks;  /* a power of two; 0 if the period is in instructions */
    uint64_t left_to_skip;
    bool follows_threads;
    struct map thread_flows;
    struct block_cache blocks;

    struct segment_decoding decoding;
    struct pt_source *sources;
    uint64_t total_bytes;
    uint64_t decoded_bytes;
};

MUST_CHECK int pt_add_events(struct aux_trace *trace);

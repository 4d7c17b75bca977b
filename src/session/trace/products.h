/* The events that are synthesized from a trace, and what all its queues need to make them. */
#pragma once

#include "format/synthetic.h"
#include "session/feed.h"
#include "session/trace/itrace.h"
#include "session/trace/pt_recording.h"

struct products {
    struct feed *feed;
    struct pt_recording recording;
    struct itrace_options options;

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
};

/* The first three members are set, and the rest zeroed. Adds the events to `header`. */
MUST_CHECK int products_plan(struct products *products, struct header *header, bool needs_depths);
void products_release(struct products *products);

/* Fills in the code and the message, and feeds it unless such errors are hidden. */
MUST_CHECK int products_report_error(struct products *products, enum flow_error error,
                                     struct trace_error_record record);

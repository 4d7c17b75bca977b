/* --itrace=o: the samples of events with aux-output, whose PEBS records are blocks in the trace. */
#pragma once

#include "decode/pt/packet.h"
#include "session/trace/flow_sampler.h"

/* A zeroed one makes no samples. */
struct pebs_events {
    const struct event *first; /* takes the records whose counter is not known */
    struct map ids;            /* of events, by queue and counter */
    const struct pebs_core *core;
};

/* The items so far, by the types of their blocks. A zeroed one is empty. */
struct pebs_record {
    uint32_t present[PT_BLOCK_TYPES];
    bool has_short_registers;
    uint64_t items[PT_BLOCK_TYPES][PT_BLOCK_ITEMS];
};

void pebs_events_find(struct pebs_events *events, const struct header *header);

/* Takes a PERF_RECORD_AUX_OUTPUT_HW_ID. */
MUST_CHECK int pebs_events_add_counter(struct pebs_events *events, const struct aux_trace *trace,
                                       struct timed_record timed);

/* Takes a FLOW_PEBS_ITEM. */
void pebs_record_add(struct pebs_record *record, const struct flow_event *item);

struct pt_trace;

/* Feeds a sample for each of the record's counters, and empties it. The trace is at `ip`. */
MUST_CHECK int pebs_record_feed(struct pebs_record *record, struct pt_trace *pt,
                                const struct flow_place *place, uint64_t ip);

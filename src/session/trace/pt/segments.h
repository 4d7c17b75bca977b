/* Cuts a queue's trace at PSBs, has workers decode the segments ahead, and yields them in order. */
#pragma once

#include "decode/pt/decoder.h"
#include "session/dispatcher.h"
#include "session/trace/aux_queues.h"

struct pt_segment {
    struct job job;
    struct pt_segment *next;
    struct block_cache *caches;
    bool follows_gap;
    size_t size; /* in bytes of trace, for progress */
    flow_events events;
    struct pt_decoder decoder;
};

/* What the queues of a trace share. */
struct segment_decoding {
    struct dispatcher *dispatcher;
    struct pt_decoder_setup setup;
    struct block_cache *caches; /* by worker */
    struct pt_segment *spare;
};

/* Set the first four members, and zero the rest. */
struct pt_segments {
    struct segment_decoding *decoding;
    const struct aux_queue *queue;
    const struct code_provider *provider;
    size_t ahead; /* so many segments are decoded before they are needed */

    struct pt_input uncut; /* where the next segment starts */
    size_t cut_spans;      /* those of the stretches that have been started */
    size_t passed_spans;
    struct pt_segment *oldest;
    struct pt_segment *newest;
    unsigned count;
    bool oldest_was_yielded;
};

/* Yields the next events, which are valid until the next call, or NULL at the end. */
MUST_CHECK int pt_segments_next(struct pt_segments *segments, const struct pt_segment **segment);

/* No worker is running. */
void pt_segments_release(struct pt_segments *segments);
void segment_decoding_release(struct segment_decoding *decoding);

/* From the span `first` up to the next gap. */
struct pt_input pt_stretch_from(const struct aux_queue *queue, size_t first);

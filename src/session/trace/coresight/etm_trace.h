/*
 * What the queues of a CoreSight trace share, and the steps from their data to elements:
 *
 *     a queue -> fragments, one for each AUX record -> a stream for each trace id -> segments
 */
#pragma once

#include "decode/coresight/frames.h"
#include "session/trace/coresight/settings.h"
#include "session/trace/flow_sampler.h"

/* An AUX record: the kernel stopped the trace, and this is what it had gathered. */
struct etm_handover {
    uint64_t start;
    uint64_t end;
    uint64_t flags;
    uint64_t schedule_time; /* what to ask the schedule about */
    int32_t cpu;
    int32_t tid;
    uint32_t owner; /* one of those two, once they are sorted by it */
};

struct etm_trace {
    struct aux_trace *aux;
    struct etm_settings settings;
    struct flow_sampler sampler;
    bool can_decode;
    bool has_sources;
    bool has_kernel_time;
    struct counter_clock clock;

    VEC(struct etm_handover) handovers;
    struct map first_handovers; /* by owner; the index plus one */
    uint64_t last_handover_time;
    bool told_of_unknown_id;

    struct etm_segment *spare;
};

/* In nanoseconds if the trace has the kernel's time, and else as it is. */
static inline uint64_t etm_time_of(const struct etm_trace *etm, uint64_t timestamp)
{
    bool converts = etm->has_kernel_time && etm->clock.multiplier && timestamp;
    return converts ? counter_clock_time(&etm->clock, timestamp) : timestamp;
}

/* What one trace unit wrote in one fragment. */
struct etm_stream {
    const struct etm_fragment *fragment;
    const struct etm_unit *unit;
    struct text unframed;
    size_t size;

    struct etm_part last_part;  /* that was given to a worker */
    struct etm_segment *oldest; /* a list, whose first may have been yielded */
    struct etm_segment *newest;
    bool oldest_was_yielded;
    bool was_started;
};

/* A stretch of a queue that starts from nothing. */
struct etm_fragment {
    struct etm_fragment *next;
    uint64_t offset;
    size_t size;
    struct chunk *last_use; /* the chunk, unless the next fragment has it too */
    bool follows_loss;
    int32_t tid;         /* until the trace names one */
    uint64_t start_time; /* both are the schedule's */
    uint64_t end_time;
    VEC(struct etm_stream) streams; /* in the order of their first bytes */
};

/* Set the first two members, and zero the rest. */
struct etm_cutter {
    struct etm_trace *etm;
    const struct aux_queue *queue;
    size_t span;
    size_t used;     /* of that span */
    uint64_t offset; /* where the last fragment ended */
    size_t handover; /* counted from the queue's first */
    bool was_truncated;
};

MUST_CHECK int etm_see_side_band(struct aux_trace *trace, const struct sample *trailer);

/* Once all records are in. */
MUST_CHECK int etm_sort_handovers(struct etm_trace *etm, bool is_per_thread);

/* Fills in a zeroed fragment, which is then to be freed in any case. Returns 0 if none is left. */
MUST_CHECK int etm_cut_fragment(struct etm_cutter *cutter, struct etm_fragment *fragment);

typedef VEC(struct etm_element) etm_elements;

/* Has workers decode a queue ahead. Set the cutter, and zero the rest. */
struct etm_segments {
    struct etm_cutter cutter;
    size_t count;
    struct etm_fragment *oldest;
    struct etm_fragment *newest;
    bool oldest_was_yielded;
};

/* Ends the last fragment, whose streams have all ended. Yields the next, or NULL. */
MUST_CHECK int etm_next_fragment(struct etm_segments *segments, struct etm_fragment **fragment);

/* Yields the next elements, which are valid until the next call for the stream, or NULL. */
MUST_CHECK int etm_next_elements(struct etm_segments *segments, struct etm_stream *stream,
                                 const etm_elements **elements);

/* No worker is running. */
void etm_segments_release(struct etm_segments *segments);
void etm_segments_free_spare(struct etm_trace *etm);

MUST_CHECK int etm_dump_packets(struct text *text, const struct sink *sink, struct cursor info,
                                const struct aux_data *data);

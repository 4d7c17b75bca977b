/* What the queues of an Intel PT trace share: its clock, events, code and segments. */
#pragma once

#include "decode/pt/decoder.h"
#include "session/trace/pt/pebs.h"

/* ns = zero + (tsc * multiplier >> shift) */
struct tsc_conversion {
    uint64_t zero;
    uint32_t multiplier;
    uint8_t shift;
};

static inline uint64_t tsc_to_ns(const struct tsc_conversion *conversion, uint64_t tsc)
{
    return conversion->zero +
           (uint64_t)((__uint128_t)tsc * conversion->multiplier >> conversion->shift);
}

/* 0 if the rate is not known. */
static inline uint64_t ns_to_ticks(const struct tsc_conversion *conversion, uint64_t ns)
{
    return conversion->multiplier
               ? (uint64_t)(((__uint128_t)ns << conversion->shift) / conversion->multiplier)
               : 0;
}

/* A zeroed one is off. */
struct pt_log {
    const struct aux_trace *trace;
    const struct aux_queue *last_queue;
    int fd; /* -1 for standard output */
    struct text text;
};

MUST_CHECK int pt_log_open(struct pt_log *log, const struct aux_trace *trace);
MUST_CHECK int pt_log_events(struct pt_log *log, const struct aux_queue *queue,
                             const struct flow_event *event, const struct flow_event *end);
MUST_CHECK int pt_log_record(struct pt_log *log, struct timed_record timed);
void pt_log_release(struct pt_log *log);

struct pt_trace {
    struct aux_trace *aux;
    struct tsc_conversion conversion;
    struct flow_sampler sampler;

    /* NULL unless asked for. */
    const struct event *cycles;
    bool is_periodic; /* it has those or instructions */
    const struct event *transactions;
    const struct event *synthetic[SYNTHETIC_KINDS];
    struct map twins; /* by the index of a recorded event */
    struct pebs_events pebs;
    struct pt_log log;

    uint64_t period_ticks; /* a power of two; 0 if the period is in instructions */
    struct block_cache blocks;

    struct pt_decoder_setup setup;
    struct block_cache *caches; /* by worker */
    struct pt_segment *spare;
};

MUST_CHECK int pt_add_twins(struct pt_trace *pt);
MUST_CHECK int pt_feed_as_twin(struct pt_trace *pt, struct timed_record timed,
                               const struct event *twin);

/* The code that ran in one queue. A context's id is its struct thread_state. */
struct queue_code {
    struct code_provider provider;
    struct schedule *schedule;
    const struct tsc_conversion *conversion; /* NULL without time */
    uint64_t fixed_time;                     /* what to ask the schedule about, without time */
    int32_t cpu;                             /* -1 if `tid` is always right */
    int32_t tid;
};

/* Sets the provider's functions. */
void queue_code_connect(struct queue_code *code);

static inline const struct thread_state *code_context_thread(uint64_t context_id)
{
    return (const struct thread_state *)(uintptr_t)context_id;
}

struct code_context code_context_of(const struct thread_state *thread);

struct pt_segment {
    struct job job;
    struct pt_segment *next;
    struct block_cache *caches;
    bool follows_gap;
    size_t size; /* in bytes of trace, for progress */
    flow_events events;
    struct pt_decoder decoder;
};

/* Set the first three members, and zero the rest. */
struct pt_segments {
    struct pt_trace *pt;
    const struct aux_queue *queue;
    const struct code_provider *provider;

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

/* From the span `first` up to the next gap. */
struct pt_input pt_stretch_from(const struct aux_queue *queue, size_t first);

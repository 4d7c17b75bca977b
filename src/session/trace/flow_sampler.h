/*
 * Makes the branch and instruction samples of a trace of control flow, in any format, with their
 * call chains and last branches. Only the session's thread uses it.
 */
#pragma once

#include "session/trace/thread_flow.h"
#include "session/trace/trace_decoder.h"

struct flow_sampler {
    struct aux_trace *aux;
    uint64_t kernel_start;

    /* NULL unless asked for. */
    const struct event *instructions;
    const struct event *branches;

    uint16_t branch_filter; /* a branch needs one of these flags */
    uint64_t left_to_skip;
    bool follows_threads;
    size_t branch_capacity; /* of each thread */
    struct map thread_flows;
};

/* Where a queue's next samples happen. */
struct flow_place {
    int32_t cpu;
    uint64_t time; /* 0 without time */
    const struct thread_state *thread;
    struct thread_flow *flow;          /* NULL unless threads are followed */
    struct thread_flow *last_branches; /* if not NULL, it gives those in place of `flow` */
};

/* Adds the events that the options ask for. `period` is that of the instructions event. */
MUST_CHECK int flow_sampler_open(struct flow_sampler *sampler, struct aux_trace *aux,
                                 uint64_t kernel_start, uint64_t period);
void flow_sampler_release(struct flow_sampler *sampler);

/* That of the instructions event, with a period of 1. */
struct perf_event_attr flow_sampler_attr(const struct flow_sampler *sampler);

MUST_CHECK int flow_sampler_enter_thread(struct flow_sampler *sampler, struct flow_place *place,
                                         const struct thread_state *thread);

static inline struct flow_sample flow_sampler_at(const struct flow_sampler *sampler,
                                                 const struct flow_place *place, uint64_t ip,
                                                 uint64_t target, uint16_t flags, uint8_t length)
{
    bool in_kernel = (ip ?: target) >= sampler->kernel_start;

    return (struct flow_sample){
        .ip = ip,
        .addr = target,
        .time = place->time,
        .period = 1,
        .cpu = place->cpu,
        .misc = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        .flow = {flags, length, place->flow ? (uint32_t)place->flow->calls.count : 0}};
}

/* Counts a sample against --itrace=s. */
static inline bool flow_sampler_skips(struct flow_sampler *sampler)
{
    return UNLIKELY(sampler->left_to_skip) && sampler->left_to_skip--;
}

/* Each gives the sample up to `size` entries: from the first `depth` calls, or from an `age` on. */
MUST_CHECK int flow_sampler_add_callchain(const struct flow_sampler *sampler,
                                          const struct thread_flow *flow, size_t depth, size_t size,
                                          struct sample *sample);
MUST_CHECK int flow_sampler_add_branches(const struct flow_sampler *sampler,
                                         const struct thread_flow *flow, size_t age, size_t size,
                                         struct sample *sample);

/* Makes a whole sample, with the call chain and last branches that its event has. */
MUST_CHECK int flow_sampler_expand(const struct flow_sampler *sampler,
                                   const struct flow_place *place, const struct event *event,
                                   const struct flow_sample *brief, struct sample *sample);

/* Feeds a sample, unless it is to be skipped. */
MUST_CHECK static inline int flow_sampler_feed(struct flow_sampler *sampler,
                                               const struct flow_place *place,
                                               const struct event *event, struct flow_sample brief)
{
    if (flow_sampler_skips(sampler))
        return 0;
    if (LIKELY(!event->layout.has_varying_fields))
        return feed_flow_sample(sampler->aux->feed, event, place->thread, brief);

    struct sample sample;
    TRY(flow_sampler_expand(sampler, place, event, &brief, &sample));
    return feed_synthesized_sample(sampler->aux->feed, &sample, place->thread);
}

/* For aux_trace_report_error(). */
struct trace_error_record flow_place_error(const struct flow_place *place, uint64_t ip);

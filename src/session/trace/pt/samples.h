/* Makes samples of a synthesizer's present state, and feeds them to the session. */
#pragma once

#include "session/trace/pt/synthesizer.h"

/* `since` is where this event's last count of cycles ended, or NULL if it has none. */
MUST_CHECK int pt_feed_full_sample(struct pt_synthesizer *synthesizer, const struct event *event,
                                   const struct flow_sample *brief, struct cycle_mark *since,
                                   const void *raw, size_t raw_size);

/* The raw data is `word` and, unless it is EXSTOP's, `payload`. */
MUST_CHECK int pt_feed_synthetic(struct pt_synthesizer *synthesizer, enum synthetic_kind kind,
                                 uint64_t ip, uint32_t word, uint64_t payload);

/* At least 1. */
uint64_t pt_instructions_until_sample(struct pt_synthesizer *synthesizer);

/* Counts the event's instructions, and finds those among them that a sample falls on. */
MUST_CHECK int pt_sample_instructions(struct pt_synthesizer *synthesizer,
                                      const struct flow_event *event, uint64_t until_sample);

static inline struct flow_sample pt_sample_at(const struct pt_synthesizer *synthesizer, uint64_t ip,
                                              uint64_t target, uint16_t flags, uint8_t length)
{
    bool in_kernel = (ip ?: target) >= synthesizer->provider->kernel_start;

    return (struct flow_sample){
        .ip = ip,
        .addr = target,
        .time = synthesizer->time,
        .period = 1,
        .cpu = synthesizer->cpu,
        .misc = in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
        .flow = {flags, length, synthesizer->flow ? (uint32_t)synthesizer->flow->calls.count : 0}};
}

static inline bool pt_skips_sample(struct pt_trace *pt)
{
    return UNLIKELY(pt->left_to_skip) && pt->left_to_skip--;
}

static inline int pt_feed_sample(struct pt_synthesizer *synthesizer, const struct event *event,
                                 struct flow_sample brief, struct cycle_mark *since)
{
    if (pt_skips_sample(synthesizer->pt))
        return 0;
    if (UNLIKELY(synthesizer->cycles_are_exact || event->layout.has_varying_fields))
        return pt_feed_full_sample(synthesizer, event, &brief, since, NULL, 0);
    return feed_flow_sample(synthesizer->pt->aux->feed, event, synthesizer->thread, brief);
}

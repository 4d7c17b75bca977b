/* Makes a sample of a synthesizer's present state, and feeds it to the session. */
#pragma once

#include "session/trace/synthesizer.h"

/* `since` is where this event's last count of cycles ended, or NULL if it has none. */
MUST_CHECK int emit_in_full(struct synthesizer *synthesizer, const struct event *event,
                            const struct flow_sample *brief, struct cycle_mark *since,
                            const void *raw, size_t raw_size);

/* The raw data is `word` and, unless it is EXSTOP's, `payload`. */
MUST_CHECK int emit_synthetic(struct synthesizer *synthesizer, enum synthetic_kind kind,
                              uint64_t ip, uint32_t word, uint64_t payload);

static inline struct flow_sample sample_at(const struct synthesizer *synthesizer, uint64_t ip,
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

static inline bool is_skipped(struct products *products)
{
    return UNLIKELY(products->left_to_skip) && products->left_to_skip--;
}

static inline int emit(struct synthesizer *synthesizer, const struct event *event,
                       struct flow_sample brief, struct cycle_mark *since)
{
    if (is_skipped(synthesizer->products))
        return 0;
    if (UNLIKELY(synthesizer->cycles_are_exact || event->layout.has_varying_fields))
        return emit_in_full(synthesizer, event, &brief, since, NULL, 0);
    return feed_flow_sample(synthesizer->products->feed, event, synthesizer->thread, brief);
}

#include "session/trace/emit.h"

static int add_thread_flow(const struct synthesizer *synthesizer, struct sample *sample)
{
    const struct itrace_options *options = &synthesizer->products->options;
    struct feed *feed = synthesizer->products->feed;

    if (event_samples(sample->event, PERF_SAMPLE_CALLCHAIN)) {
        size_t size = options->callchain_size + 1;
        uint64_t *words = feed_allocate(feed, size * sizeof(*words));
        if (!words)
            return -ENOMEM;
        sample->callchain = words;
        sample->callchain_count = (uint32_t)thread_flow_callchain(
            synthesizer->flow, sample->ip, synthesizer->provider->kernel_start, words, size);
    }
    if (event_samples(sample->event, PERF_SAMPLE_BRANCH_STACK)) {
        struct sample_branch *branches =
            feed_allocate(feed, options->last_branch_size * sizeof(*branches));
        if (!branches)
            return -ENOMEM;
        sample->branches = branches;
        sample->branch_count = (uint32_t)thread_flow_last_branches(synthesizer->flow, branches);
        sample->branch_hw_index = UINT64_MAX;
    }
    return 0;
}

int emit_in_full(struct synthesizer *synthesizer, const struct event *event,
                 const struct flow_sample *brief, struct cycle_mark *since, const void *raw,
                 size_t raw_size)
{
    struct feed *feed = synthesizer->products->feed;
    struct sample sample;

    sample_reset(&sample, event);
    flow_sample_expand(brief, synthesizer->thread->label, &sample);
    if (since && synthesizer->cycles_are_exact && synthesizer->now.cycles != since->cycles) {
        sample.ipc_instructions = synthesizer->now.instructions - since->instructions;
        sample.ipc_cycles = synthesizer->now.cycles - since->cycles;
        *since = synthesizer->now;
    }
    if (raw_size) {
        void *copy = feed_allocate(feed, raw_size);
        if (!copy)
            return -ENOMEM;
        sample.raw = memcpy(copy, raw, raw_size);
        sample.raw_size = (uint32_t)raw_size;
    }
    TRY(add_thread_flow(synthesizer, &sample));
    return feed_synthesized_sample(feed, &sample, synthesizer->thread);
}

int emit_synthetic(struct synthesizer *synthesizer, enum synthetic_kind kind, uint64_t ip,
                   uint32_t word, uint64_t payload)
{
    const struct event *event = synthesizer->products->synthetic[kind];
    struct flow_sample brief = sample_at(synthesizer, ip, 0, 0, 0);
    uint8_t raw[sizeof(word) + sizeof(payload)];

    if (!event || (kind != SYNTHETIC_CBR && is_skipped(synthesizer->products)))
        return 0;
    memcpy(mempcpy(raw, &word, sizeof(word)), &payload, sizeof(payload));
    return emit_in_full(synthesizer, event, &brief, NULL, raw,
                        kind == SYNTHETIC_EXSTOP ? sizeof(word) : sizeof(raw));
}

#include "session/trace/pt/samples.h"

static int add_thread_flow(const struct pt_synthesizer *synthesizer, struct sample *sample)
{
    const struct itrace_options *options = &synthesizer->pt->aux->options;
    struct feed *feed = synthesizer->pt->aux->feed;

    if (event_samples(sample->event, PERF_SAMPLE_CALLCHAIN)) {
        size_t size = options->callchain_size + 1;
        uint64_t *words = TRY_MEMORY(feed_allocate(feed, size * sizeof(*words)));
        sample->callchain = words;
        sample->callchain_count = (uint32_t)thread_flow_callchain(
            synthesizer->flow, sample->ip, synthesizer->provider->kernel_start, words, size);
    }
    if (event_samples(sample->event, PERF_SAMPLE_BRANCH_STACK)) {
        struct sample_branch *branches =
            TRY_MEMORY(feed_allocate(feed, options->last_branch_size * sizeof(*branches)));
        sample->branches = branches;
        sample->branch_count = (uint32_t)thread_flow_last_branches(synthesizer->flow, branches);
        sample->branch_hw_index = UINT64_MAX;
    }
    return 0;
}

int pt_feed_full_sample(struct pt_synthesizer *synthesizer, const struct event *event,
                        const struct flow_sample *brief, struct cycle_mark *since, const void *raw,
                        size_t raw_size)
{
    struct feed *feed = synthesizer->pt->aux->feed;
    struct sample sample;

    sample_reset(&sample, event);
    flow_sample_expand(brief, synthesizer->thread->label, &sample);
    if (since && synthesizer->cycles_are_exact && synthesizer->now.cycles != since->cycles) {
        sample.ipc_instructions = synthesizer->now.instructions - since->instructions;
        sample.ipc_cycles = synthesizer->now.cycles - since->cycles;
        *since = synthesizer->now;
    }
    if (raw_size) {
        void *copy = TRY_MEMORY(feed_allocate(feed, raw_size));
        sample.raw = memcpy(copy, raw, raw_size);
        sample.raw_size = (uint32_t)raw_size;
    }
    TRY(add_thread_flow(synthesizer, &sample));
    return feed_synthesized_sample(feed, &sample, synthesizer->thread);
}

int pt_feed_synthetic(struct pt_synthesizer *synthesizer, enum synthetic_kind kind, uint64_t ip,
                      uint32_t word, uint64_t payload)
{
    const struct event *event = synthesizer->pt->synthetic[kind];
    struct flow_sample brief = pt_sample_at(synthesizer, ip, 0, 0, 0);
    uint8_t raw[sizeof(word) + sizeof(payload)];

    if (!event || (kind != SYNTHETIC_CBR && pt_skips_sample(synthesizer->pt)))
        return 0;
    memcpy(mempcpy(raw, &word, sizeof(word)), &payload, sizeof(payload));
    return pt_feed_full_sample(synthesizer, event, &brief, NULL, raw,
                               kind == SYNTHETIC_EXSTOP ? sizeof(word) : sizeof(raw));
}

/* Between timing packets, an instruction counts as one tick. */
static uint64_t estimated_ticks(const struct pt_synthesizer *synthesizer)
{
    return synthesizer->packet_tsc + synthesizer->now.instructions -
           synthesizer->instructions_at_packet;
}

uint64_t pt_instructions_until_sample(struct pt_synthesizer *synthesizer)
{
    uint64_t ticks = synthesizer->pt->period_ticks;
    if (!ticks)
        return synthesizer->pt->aux->options.period -
               (synthesizer->now.instructions - synthesizer->instructions_at_sample);

    uint64_t estimate = estimated_ticks(synthesizer) + !synthesizer->period_has_begun;
    uint64_t period = estimate & ~(ticks - 1);
    if (period > synthesizer->last_sampled_period) {
        if (synthesizer->period_has_begun)
            return 1;
        synthesizer->last_sampled_period = period;
        synthesizer->period_has_begun = true;
    }
    return period < synthesizer->last_sampled_period ? ticks : ticks - (estimate - period);
}

static int feed_instruction(struct pt_synthesizer *synthesizer, struct flow_sample sample)
{
    struct pt_trace *pt = synthesizer->pt;

    sample.period = synthesizer->now.instructions - synthesizer->instructions_at_sample;
    synthesizer->instructions_at_sample = synthesizer->now.instructions;
    if (pt->period_ticks) {
        uint64_t period = estimated_ticks(synthesizer) & ~(pt->period_ticks - 1);
        synthesizer->last_sampled_period =
            MAX(period, synthesizer->last_sampled_period + pt->period_ticks);
    }
    return pt_feed_sample(synthesizer, pt->instructions, sample, &synthesizer->at_last_instruction);
}

/* An instruction of a straight run. */
struct run_cursor {
    struct code_view code;
    struct block *block; /* NULL if the code is gone */
    unsigned index;
    uint64_t ip;
};

static int move_cursor(struct run_cursor *cursor, uint64_t count)
{
    while (cursor->block && count--) {
        struct block *block = cursor->block;
        cursor->ip += block->lengths[cursor->index++];
        if (cursor->index < block->count)
            continue;
        if (!block->follow[0])
            TRY(block_find(&cursor->code, cursor->ip, &block->follow[0]));
        cursor->block = block->follow[0];
        cursor->index = 0;
    }
    return 0;
}

int pt_sample_instructions(struct pt_synthesizer *synthesizer, const struct flow_event *event,
                           uint64_t until_sample)
{
    struct run_cursor cursor = {{&synthesizer->pt->blocks, synthesizer->provider,
                                 code_context_of(synthesizer->thread), synthesizer->mode},
                                .ip = synthesizer->ip};
    uint64_t left = event->instructions;
    bool exact_at_end = synthesizer->cycles_are_exact;

    block_cache_trim(cursor.code.cache);
    TRY(block_find(&cursor.code, cursor.ip, &cursor.block));
    for (bool is_first = true; until_sample <= left; is_first = false) {
        TRY(move_cursor(&cursor, until_sample - is_first));
        left -= until_sample;
        synthesizer->now.instructions += until_sample;
        synthesizer->cycles_are_exact = exact_at_end && !left;

        const struct block *block = cursor.block;
        struct flow_sample sample = pt_sample_at(synthesizer, cursor.ip, 0, 0, 0);
        if (!left && event->kind == FLOW_BRANCH && event->length)
            sample =
                pt_sample_at(synthesizer, event->ip, event->value, event->flags, event->length);
        else if (block)
            sample =
                pt_sample_at(synthesizer, cursor.ip, 0,
                             (cursor.ip == block->last ? block->flags : 0) |
                                 (event->kind == FLOW_BRANCH ? event->flags & BRANCH_IN_TX : 0),
                             block->lengths[cursor.index]);
        TRY(feed_instruction(synthesizer, sample));
        until_sample = pt_instructions_until_sample(synthesizer);
    }
    synthesizer->now.instructions += left;
    synthesizer->cycles_are_exact = exact_at_end;
    return 0;
}

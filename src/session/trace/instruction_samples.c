#include "session/trace/instruction_samples.h"

#include "session/trace/emit.h"

/* Between timing packets, an instruction counts as one tick. */
static uint64_t estimated_ticks(const struct synthesizer *synthesizer)
{
    return synthesizer->packet_tsc + synthesizer->now.instructions -
           synthesizer->instructions_at_packet;
}

uint64_t instructions_until_sample(struct synthesizer *synthesizer)
{
    uint64_t ticks = synthesizer->products->period_ticks;
    if (!ticks)
        return synthesizer->products->options.period -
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

static int emit_instruction(struct synthesizer *synthesizer, struct flow_sample sample)
{
    struct products *products = synthesizer->products;

    sample.period = synthesizer->now.instructions - synthesizer->instructions_at_sample;
    synthesizer->instructions_at_sample = synthesizer->now.instructions;
    if (products->period_ticks) {
        uint64_t period = estimated_ticks(synthesizer) & ~(products->period_ticks - 1);
        synthesizer->last_sampled_period =
            MAX(period, synthesizer->last_sampled_period + products->period_ticks);
    }
    return emit(synthesizer, products->instructions, sample, &synthesizer->at_last_instruction);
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

int sample_instructions(struct synthesizer *synthesizer, const struct flow_event *event,
                        uint64_t until_sample)
{
    struct run_cursor cursor = {{&synthesizer->products->blocks, synthesizer->provider,
                                 context_of(synthesizer->thread), synthesizer->mode},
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
        struct flow_sample sample = sample_at(synthesizer, cursor.ip, 0, 0, 0);
        if (!left && event->kind == FLOW_BRANCH && event->length)
            sample = sample_at(synthesizer, event->ip, event->value, event->flags, event->length);
        else if (block)
            sample = sample_at(synthesizer, cursor.ip, 0,
                               (cursor.ip == block->last ? block->flags : 0) |
                                   (event->kind == FLOW_BRANCH ? event->flags & BRANCH_IN_TX : 0),
                               block->lengths[cursor.index]);
        TRY(emit_instruction(synthesizer, sample));
        until_sample = instructions_until_sample(synthesizer);
    }
    synthesizer->now.instructions += left;
    synthesizer->cycles_are_exact = exact_at_end;
    return 0;
}

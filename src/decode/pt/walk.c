#include "decode/pt/walk.h"

/* Notices a cycle of direct branches, which no packet would ever end. This is Brent's method. */
struct loop_guard {
    const struct block *marked;
    size_t events_at_mark;
    uint32_t steps;
};

int pt_emit_here(struct pt_decoder *decoder, enum flow_kind kind, uint64_t value, uint16_t flags)
{
    struct flow_event event = {decoder->ip, value, decoder->instructions, flags, 0, (uint8_t)kind};

    decoder->instructions = 0;
    return vec_push(decoder->events, event);
}

int pt_emit_note(struct pt_decoder *decoder, enum flow_kind kind, uint64_t value)
{
    return vec_push(decoder->events,
                    (struct flow_event){decoder->ip, value, .kind = (uint8_t)kind});
}

int pt_emit_error(struct pt_decoder *decoder, enum flow_error error)
{
    TRY(pt_emit_time(decoder, false));
    decoder->knows_ip = false;
    decoder->block = NULL;
    decoder->return_count = 0;
    return pt_emit_here(decoder, FLOW_ERROR, error, 0);
}

int pt_emit_time(struct pt_decoder *decoder, bool before_event)
{
    struct pt_clock *clock = &decoder->clock;

    if (decoder->has_new_time) {
        decoder->has_new_time = false;
        TRY(pt_emit_here(decoder, FLOW_TIME, clock->tsc, 0));
        if (decoder->has_new_interrupt_flag) {
            decoder->has_new_interrupt_flag = false;
            TRY(pt_emit_note(decoder, FLOW_INTERRUPTS, decoder->interrupts_are_on));
            vec_last(decoder->events)->flags = before_event;
        }
    }
    if (clock->cycles) {
        TRY(pt_emit_note(decoder, FLOW_CYCLES, clock->cycles));
        bool is_exact = before_event && (decoder->follows_cycles || !clock->counts_cycles);
        vec_last(decoder->events)->flags =
            (is_exact ? CYCLES_ARE_EXACT : 0U) | (clock->counts_cycles ? 0U : CYCLES_ARE_ESTIMATED);
        clock->cycles = 0;
    }
    return 0;
}

/* The decoder's block is about to run, and only its branch has the new time. */
static inline int emit_time_of_branch(struct pt_decoder *decoder, bool is_taken)
{
    const struct block *block = decoder->block;
    if (!decoder->has_new_time)
        return decoder->clock.cycles ? pt_emit_time(decoder, is_taken) : 0;

    decoder->instructions += block->count - 1U;
    decoder->ip = block->last;
    TRY(pt_emit_time(decoder, is_taken));
    decoder->instructions -= block->count - 1U; /* wraps until the block is counted */
    return 0;
}

int pt_update_context(struct pt_decoder *decoder, uint64_t missing)
{
    struct code_view *code = &decoder->code;
    uint64_t previous = code->context.id;

    TRY(code->provider->find_context(code->provider, decoder->clock.tsc, missing, &code->context));
    return code->context.id != previous ? pt_emit_note(decoder, FLOW_CONTEXT, code->context.id) : 0;
}

int pt_enter(struct pt_decoder *decoder, uint64_t ip)
{
    decoder->ip = ip;
    decoder->block = NULL;
    decoder->knows_ip = decoder->is_tracing = true;
    if (decoder->code.mode != decoder->next_mode) {
        decoder->code.mode = decoder->next_mode;
        TRY(pt_emit_note(decoder, FLOW_MODE, decoder->code.mode));
    }
    return pt_update_context(decoder, 0);
}

int pt_find_code(struct pt_decoder *decoder)
{
    TRY(block_find(&decoder->code, decoder->ip, &decoder->block));
    if (decoder->block)
        return 0;
    TRY(pt_update_context(decoder, decoder->ip));
    return block_find(&decoder->code, decoder->ip, &decoder->block);
}

/* Looks up the block at the ip and stores it at `link` too. Without code, emits the error. */
static int load_block(struct pt_decoder *decoder, struct block **link)
{
    uint64_t context = decoder->code.context.id;

    TRY(pt_find_code(decoder));
    if (link && decoder->code.context.id == context)
        *link = decoder->block;
    return decoder->block ? 0 : pt_emit_error(decoder, FLOW_NO_CODE);
}

static inline void push_return(struct pt_decoder *decoder, const struct block *call)
{
    /* A call to the next instruction only asks for its address, and the hardware ignores it. */
    if (call->transfer == TRANSFER_CALL && call->target == block_end(call))
        return;
    uint64_t *returns = decoder->returns + PT_RETURN_PADDING;
    if (UNLIKELY(decoder->return_count == PT_RETURN_STACK_SIZE))
        memmove(returns, returns + 1, --decoder->return_count * sizeof(*returns));
    returns[decoder->return_count++] = block_end(call);
}

/* 0 if there is none. */
static inline uint64_t pop_return(struct pt_decoder *decoder)
{
    int left = (int)decoder->return_count - 1;

    decoder->deepest_return = MIN(decoder->deepest_return, left);
    decoder->return_count = (unsigned)MAX(left, 0);
    return decoder->returns[PT_RETURN_PADDING + left];
}

/* Where the branch last led, if that is where it leads now. */
static inline struct block *predicted(const struct pt_decoder *decoder, const struct block *branch,
                                      uint64_t target)
{
    struct block *block = branch->follow[1];
    return block && block->start == target && block->tag == code_tag(&decoder->code, target) ? block
                                                                                             : NULL;
}

/* Runs the decoder's block, whose branch is taken, and emits that. */
static inline int take_branch(struct pt_decoder *decoder, uint64_t target, uint16_t extra_flags)
{
    const struct block *block = decoder->block;
    struct flow_event event = {block->last,
                               target,
                               decoder->instructions + block->count,
                               block->flags | decoder->in_tx | extra_flags,
                               block->last_length,
                               FLOW_BRANCH};

    if (block->transfer == TRANSFER_CALL || block->transfer == TRANSFER_INDIRECT_CALL)
        push_return(decoder, block);
    decoder->instructions = 0;
    decoder->ip = target;
    decoder->block = predicted(decoder, block, target);
    return vec_push(decoder->events, event);
}

static inline bool needs_no_packet(const struct block *block)
{
    return block->transfer == TRANSFER_NONE || block->transfer == TRANSFER_JUMP ||
           block->transfer == TRANSFER_CALL;
}

/* How often the loop ran before it was noticed depends on the cache, so only one lap is kept. */
static int report_endless_loop(struct pt_decoder *decoder, size_t lap)
{
    flow_events *events = decoder->events;

    for (const struct flow_event *last = vec_last(events);
         events->count > lap && (last - lap)->kind == FLOW_BRANCH && (last - lap)->ip == last->ip &&
         (last - lap)->value == last->value;
         last--)
        events->count--;
    decoder->ip = vec_last(events)->value;
    decoder->instructions = 0;
    return pt_emit_error(decoder, FLOW_ENDLESS_LOOP);
}

/* Runs a block that needs no packet, and yields the link to the next one. */
static int step(struct pt_decoder *decoder, struct loop_guard *guard, struct block ***link)
{
    struct block *block = decoder->block;

    if (block == guard->marked)
        return report_endless_loop(decoder, decoder->events->count - guard->events_at_mark);
    guard->steps++;
    if ((guard->steps & (guard->steps - 1)) == 0)
        *guard = (struct loop_guard){block, decoder->events->count, guard->steps};

    *link = &block->follow[block->transfer != TRANSFER_NONE];
    if (block->transfer != TRANSFER_NONE)
        return take_branch(decoder, block->target, 0);

    decoder->instructions += block->count;
    decoder->ip = block_end(block);
    decoder->block = block->follow[0];
    return 0;
}

/* Stops at a block that needs a packet, that holds `ip`, or whose direct branch goes to `exit`. */
static int walk_freely(struct pt_decoder *decoder, struct block **link, const uint64_t *ip,
                       uint64_t exit)
{
    struct loop_guard guard = {0};

    /* A block is looked up only once it has to run: an interrupt may come before its page is in. */
    while (decoder->knows_ip && !(ip && decoder->ip == *ip)) {
        const struct block *block = decoder->block;
        if (!block)
            TRY(load_block(decoder, link));
        else if (!needs_no_packet(block) || (ip && *ip > block->start && *ip <= block->last) ||
                 (exit && block->transfer != TRANSFER_NONE && block->target == exit))
            break;
        else
            TRY(step(decoder, &guard, &link));
    }
    return 0;
}

static int mismatch(struct pt_decoder *decoder)
{
    decoder->instructions += decoder->block->count - 1U;
    decoder->ip = decoder->block->last;
    return pt_emit_error(decoder, FLOW_MISMATCH);
}

/*
 * Nearly all of a trace goes through this loop, which keeps its state in locals and does not branch
 * on a bit. It stops at whatever is unusual, and yields the link by which it came there.
 */
static inline struct block **walk_common_bits(struct pt_decoder *decoder, uint64_t *bits_left,
                                              unsigned *count_left)
{
    enum {
        FREE_STEPS = 8
    };
    flow_events *events = decoder->events;
    struct flow_event *next = events->items + events->count;
    struct block *block = decoder->block;
    struct block **link = NULL;
    uint64_t bits = *bits_left;
    uint64_t ip = decoder->ip;
    uint32_t instructions = decoder->instructions;
    unsigned count = *count_left;
    const uint16_t in_tx = decoder->in_tx;

    /* The bound on steps also ends a loop of direct branches. */
    size_t steps = MIN(events->capacity - events->count, (size_t)(count + 1) * FREE_STEPS);
    for (; count && block && steps; steps--) {
        bool taken = true;
        uint64_t target = block->target;

        if (LIKELY(block->transfer == TRANSFER_CONDITIONAL)) {
            taken = bits >> 63;
            bits <<= 1;
            count--;
        } else if (block->transfer == TRANSFER_CALL) {
            push_return(decoder, block);
        } else if (block->transfer == TRANSFER_RETURN && bits >> 63 && decoder->return_count) {
            target = pop_return(decoder);
            if (!predicted(decoder, block, target))
                block->follow[1] = block_cached(&decoder->code, target);
            bits <<= 1;
            count--;
        } else if (block->transfer != TRANSFER_JUMP) {
            break;
        }
        /* The session's thread was the last to read this memory. */
        prefetch_for_writing((const void *)((uintptr_t)next + (size_t)24 * CACHE_LINE_SIZE));
        instructions += block->count;
        *next =
            (struct flow_event){block->last,        target,     instructions, block->flags | in_tx,
                                block->last_length, FLOW_BRANCH};
        next += taken;
        instructions = taken ? 0 : instructions;
        ip = taken ? target : block_end(block);
        link = &block->follow[taken];
        block = *link;
    }
    events->count = (size_t)(next - events->items);
    decoder->block = block;
    decoder->ip = ip;
    decoder->instructions = instructions;
    *bits_left = bits;
    *count_left = count;
    return link;
}

/* Such a branch has no event of its own, so the cycles that end with it need one. */
static int time_untaken_branch(struct pt_decoder *decoder, struct block ***link)
{
    struct block *block = decoder->block;

    TRY(emit_time_of_branch(decoder, true));
    decoder->instructions += block->count;
    decoder->ip = block_end(block);
    *link = &block->follow[0];
    decoder->block = **link;
    return pt_emit_here(decoder, FLOW_ADVANCE, 0, 0);
}

int pt_walk_bits(struct pt_decoder *decoder, uint64_t *bits, unsigned *count)
{
    struct block **link = NULL;

    while (*count) {
        if (!decoder->block || needs_no_packet(decoder->block))
            TRY(walk_freely(decoder, link, NULL, 0));
        if (!decoder->knows_ip)
            return 0;

        enum transfer transfer = decoder->block->transfer;
        if (transfer == TRANSFER_INDIRECT || transfer == TRANSFER_INDIRECT_CALL)
            return 1;
        if (transfer == TRANSFER_RETURN && (!(*bits >> 63) || !decoder->return_count))
            return mismatch(decoder);
        if (UNLIKELY(decoder->setup.times_untaken) && decoder->clock.cycles && !(*bits >> 63)) {
            TRY(time_untaken_branch(decoder, &link));
            *bits <<= 1;
            --*count;
            continue;
        }
        TRY(emit_time_of_branch(decoder, *bits >> 63));

        TRY(vec_reserve(decoder->events, 64));
        link = walk_common_bits(decoder, bits, count);
    }
    /* The next packet may well need it, and this is the last chance to link it. */
    if (link && !decoder->block) {
        TRY(block_find(&decoder->code, decoder->ip, link));
        decoder->block = *link;
    }
    return 0;
}

/* Takes the branch that the decoder's block ends with, to an address from a packet. */
static int take_indirect_branch(struct pt_decoder *decoder, uint64_t target, uint16_t extra_flags)
{
    if (decoder->block->transfer == TRANSFER_RETURN)
        pop_return(decoder);
    TRY(emit_time_of_branch(decoder, true));
    return take_branch(decoder, target, extra_flags);
}

int pt_walk_to_tip(struct pt_decoder *decoder, uint64_t target)
{
    if (!decoder->block || needs_no_packet(decoder->block))
        TRY(walk_freely(decoder, NULL, NULL, 0));
    if (!decoder->knows_ip)
        return 0;

    struct block *branch = decoder->block;
    if (branch->transfer == TRANSFER_CONDITIONAL)
        return mismatch(decoder);
    TRY(take_indirect_branch(decoder, target, 0));

    /* Kernel code may have switched threads or changed mappings. */
    if (decoder->code.mode != decoder->next_mode ||
        branch->last >= decoder->code.provider->kernel_start)
        TRY(pt_enter(decoder, target));
    if (!decoder->block) {
        TRY(block_find(&decoder->code, target, &branch->follow[1]));
        decoder->block = branch->follow[1];
    }
    return 0;
}

int pt_walk_to_end(struct pt_decoder *decoder, uint64_t target)
{
    /* With address filters, a direct branch can end tracing too. */
    TRY(walk_freely(decoder, NULL, target ? &target : NULL, target));
    if (!decoder->knows_ip)
        return 0;

    const struct block *block = decoder->block;
    if (target && (decoder->ip == target || (target > block->start && target <= block->last) ||
                   (block->transfer == TRANSFER_CONDITIONAL && target == block_end(block)))) {
        TRY(pt_emit_time(decoder, false));
        return pt_emit_here(decoder, FLOW_BRANCH, target, BRANCH_TAKEN | BRANCH_TRACE_END);
    }
    if (block->transfer == TRANSFER_CONDITIONAL && block->target != target)
        return mismatch(decoder);
    return take_indirect_branch(decoder, target, BRANCH_TRACE_END);
}

int pt_walk_to_ip(struct pt_decoder *decoder, uint64_t ip)
{
    TRY(walk_freely(decoder, NULL, &ip, 0));
    if (!decoder->knows_ip || decoder->ip == ip)
        return 0;

    const struct block *block = decoder->block;
    uint64_t address = block->start;
    unsigned count = 0;
    while (address < ip && count < block->count)
        address += block->lengths[count++];
    if (address != ip || count == block->count)
        return mismatch(decoder);

    decoder->instructions += count;
    decoder->ip = ip;
    decoder->block = NULL;
    return 0;
}

#include "decode/pt/walk.h"

#include <endian.h>

/* Reads on to the next packet that is not padding or timing. Returns 1, or 0 if there is none. */
static int read_packet(struct pt_decoder *decoder, struct pt_packet *packet)
{
    decoder->follows_cycles = false;
    for (bool told_time = false;;) {
        enum pt_parse_result result = pt_input_read(&decoder->input, packet);
        if (UNLIKELY(result != PT_PARSED)) {
            decoder->is_finished = result == PT_NEEDS_MORE_BYTES;
            decoder->needs_psb = true;
            return result == PT_BAD_PACKET ? pt_emit_error(decoder, FLOW_BAD_PACKET) : 0;
        }
        if (packet->type == PT_PAD)
            continue;
        if (!pt_is_timing(packet->type)) {
            decoder->has_new_time |= told_time;
            return told_time ? pt_emit_here(decoder, FLOW_CLOCK, decoder->clock.tsc, 0) ?: 1 : 1;
        }
        told_time |= pt_clock_apply(&decoder->clock, packet, decoder->is_tracing);
        decoder->follows_cycles |= packet->type == PT_CYC;
        if (packet->type == PT_CBR)
            TRY(pt_emit_note(decoder, FLOW_RATIO, decoder->clock.ratio));
    }
}

/* 0 if the packet has none. */
static uint64_t take_ip(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    return packet->count ? decoder->last_ip = pt_expand_ip(packet, decoder->last_ip) : 0;
}

static bool follows_code(const struct pt_decoder *decoder)
{
    return decoder->knows_ip && decoder->setup.detail == PT_WHOLE_FLOW;
}

/* Picks the flow up at an address, after a gap or at the start of a segment, if there is code. */
static int sync_at(struct pt_decoder *decoder, uint64_t ip)
{
    /* A damaged trace can lack the FUP that ends an overflow. */
    if (decoder->fup_meaning == FUP_RESUME)
        decoder->fup_meaning = FUP_ASYNC;
    TRY(pt_emit_time(decoder, false));
    TRY(pt_enter(decoder, ip));
    if (decoder->setup.detail != PT_WHOLE_FLOW)
        return pt_emit_note(decoder, FLOW_HOP, 0);

    TRY(pt_find_code(decoder));
    decoder->knows_ip = decoder->block;
    return pt_emit_note(decoder, FLOW_SYNC, decoder->knows_ip);
}

static int hop_if_quick(struct pt_decoder *decoder)
{
    return decoder->setup.detail == PT_WHOLE_FLOW ? 0 : pt_emit_note(decoder, FLOW_HOP, 0);
}

static void stop_tracing(struct pt_decoder *decoder)
{
    decoder->knows_ip = decoder->is_tracing = false;
    decoder->block = NULL;
}

static int on_tip(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    uint64_t target = take_ip(decoder, packet);

    if (follows_code(decoder)) {
        TRY(packet->count ? pt_walk_to_tip(decoder, target)
                          : pt_emit_error(decoder, FLOW_MISMATCH));

        /* A TIP that does not fit is not trusted, but one that leaves missing code is. */
        if (decoder->knows_ip || vec_last(decoder->events)->value != FLOW_NO_CODE)
            return 0;
    }
    return packet->count ? sync_at(decoder, target) : 0;
}

static int on_enable(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    uint64_t target = take_ip(decoder, packet);
    if (!packet->count)
        return 0;

    TRY(pt_emit_time(decoder, true));
    TRY(pt_enter(decoder, target));
    decoder->in_tx = decoder->next_in_tx;
    decoder->fup_meaning = FUP_ASYNC;
    TRY(vec_push(decoder->events,
                 (struct flow_event){0, target, .kind = FLOW_BRANCH,
                                     .flags = BRANCH_TAKEN | BRANCH_TRACE_BEGIN | decoder->in_tx}));
    return hop_if_quick(decoder);
}

static int on_disable(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    uint64_t target = take_ip(decoder, packet);

    if (follows_code(decoder)) {
        TRY(pt_walk_to_end(decoder, target));
    } else if (decoder->knows_ip && target) {
        decoder->ip = 0;
        TRY(pt_emit_time(decoder, false));
        TRY(pt_emit_here(decoder, FLOW_BRANCH, target, BRANCH_TAKEN | BRANCH_TRACE_END));
    }
    stop_tracing(decoder);
    return 0;
}

/* Reads the TIP or TIP.PGD that must come next. Any other packet is left, and is an error. */
static int read_destination(struct pt_decoder *decoder, struct pt_packet *packet)
{
    for (;;) {
        struct pt_input input = decoder->input;
        struct pt_clock clock = decoder->clock;
        int result = read_packet(decoder, packet);

        if (result <= 0 || packet->type == PT_TIP || packet->type == PT_TIP_PGD)
            return result;
        if (packet->type == PT_MODE_EXEC || packet->type == PT_PIP || packet->type == PT_VMCS ||
            packet->type == PT_MNT) {
            pt_note_mode(decoder, packet);
            continue;
        }
        decoder->input = input;
        decoder->clock = clock;
        return packet->type == PT_OVF ? 0 : pt_emit_error(decoder, FLOW_MISMATCH);
    }
}

static int on_bits(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    uint64_t bits = packet->payload;
    unsigned count = packet->count;

    while (count && follows_code(decoder)) {
        struct pt_packet deferred;
        int result = pt_walk_bits(decoder, &bits, &count);

        if (result > 0 && (result = read_destination(decoder, &deferred)) == 0)
            decoder->block = NULL; /* what comes later has cut it short, so this is no path */
        if (result <= 0)
            return result;
        TRY(deferred.type == PT_TIP ? on_tip(decoder, &deferred) : on_disable(decoder, &deferred));
    }
    return 0;
}

/* An interrupt, a fault or an abort, before the instruction at the decoder's ip. */
static int on_async_branch(struct pt_decoder *decoder, bool is_abort)
{
    struct pt_packet packet;

    TRY(pt_emit_time(decoder, true));
    int result = read_destination(decoder, &packet);
    if (result <= 0)
        return result;

    uint64_t target = take_ip(decoder, &packet);
    uint16_t flags = BRANCH_TAKEN | (packet.type == PT_TIP_PGD ? BRANCH_TRACE_END : 0);
    if (is_abort)
        flags |= BRANCH_TX_ABORT;
    else
        flags |= BRANCH_ASYNC | (target ? BRANCH_CALL | BRANCH_INTERRUPT : 0);

    decoder->in_tx = decoder->next_in_tx;
    TRY(pt_emit_time(decoder, true));
    if (decoder->setup.detail != PT_WHOLE_FLOW)
        TRY(pt_emit_here(decoder, FLOW_HOP, target, flags));
    TRY(pt_emit_here(decoder, FLOW_BRANCH, target, flags));
    if (packet.type == PT_TIP && packet.count)
        return pt_enter(decoder, target) ?: hop_if_quick(decoder);
    stop_tracing(decoder);
    return 0;
}

static int on_fup(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    enum fup_meaning meaning = decoder->fup_meaning;
    uint64_t ip = take_ip(decoder, packet);

    decoder->fup_meaning = FUP_ASYNC;
    if (!packet->count)
        return 0;
    if (follows_code(decoder))
        TRY(pt_walk_to_ip(decoder, ip));

    /* Some events have an address while tracing is off. */
    bool needs_code = decoder->setup.detail == PT_WHOLE_FLOW;
    if (!decoder->knows_ip && (decoder->is_tracing || meaning != FUP_OF_EVENTS || !needs_code))
        TRY(sync_at(decoder, ip));
    decoder->ip = ip;

    /* As in perf, transactions in missing code pass unseen. An abort's TIP leads on. */
    if (needs_code && !decoder->knows_ip && (meaning == FUP_TRANSACTION || meaning == FUP_ABORT)) {
        decoder->in_tx = decoder->next_in_tx;
        return 0;
    }

    switch (meaning) {
    case FUP_TRANSACTION:
        decoder->in_tx = decoder->next_in_tx;
        TRY(pt_emit_time(decoder, false));
        return pt_emit_here(decoder, FLOW_TRANSACTION, 0, decoder->in_tx);
    case FUP_OF_EVENTS:
        return pt_emit_waiting_events(decoder, true);
    case FUP_RESUME:
        return 0;
    default:
        return on_async_branch(decoder, meaning == FUP_ABORT);
    }
}

static int on_overflow(struct pt_decoder *decoder)
{
    pt_clock_lose_track(&decoder->clock);
    decoder->waiting_count = 0;
    decoder->fup_meaning = FUP_RESUME;
    TRY(pt_emit_error(decoder, FLOW_OVERFLOW));
    stop_tracing(decoder);
    return 0;
}

/* Reads the packets that restate everything, and yields the ip, or 0 while tracing is off. */
static int read_status(struct pt_decoder *decoder, uint64_t *ip)
{
    struct pt_packet packet;
    int result;

    *ip = decoder->last_ip = 0;
    while ((result = read_packet(decoder, &packet)) > 0 && packet.type != PT_PSBEND) {
        if (packet.type == PT_OVF) {
            /* Decoding goes on from here, and what follows needs a thread. */
            TRY(pt_update_context(decoder, 0));
            return on_overflow(decoder);
        }
        if (packet.type == PT_FUP) {
            *ip = take_ip(decoder, &packet);
        } else if (packet.type != PT_MODE_EXEC && packet.type != PT_MODE_TSX &&
                   packet.type != PT_PIP && packet.type != PT_VMCS && packet.type != PT_MNT) {
            decoder->needs_psb = true;
            return pt_emit_error(decoder, FLOW_BAD_PACKET);
        }
        pt_note_mode(decoder, &packet);
    }
    return result;
}

/* Some processors put a FUP among those packets although tracing only starts after them. */
static bool is_before_enable(struct pt_input input)
{
    struct pt_packet packet;

    while (pt_input_read(&input, &packet) == PT_PARSED)
        if (packet.type != PT_PAD && !pt_is_timing(packet.type) && packet.type != PT_MODE_EXEC &&
            packet.type != PT_PIP)
            return packet.type == PT_TIP_PGE;
    return false;
}

/* Runs up to the address in a PSB that has just begun, without taking its packets. */
static int walk_to_psb(struct pt_decoder *decoder)
{
    struct pt_input input = decoder->input;
    struct pt_packet packet;

    while (follows_code(decoder) && pt_input_read(&input, &packet) == PT_PARSED &&
           packet.type != PT_PSBEND && packet.type != PT_OVF && packet.type != PT_PSB) {
        if (packet.type == PT_TSC) { /* the next clock knows nothing of the cycles until then */
            struct pt_clock clock = decoder->clock;
            pt_clock_apply(&clock, &packet, decoder->is_tracing);
            decoder->clock.cycles = clock.cycles;
        }
        if (packet.type == PT_FUP && packet.count)
            return pt_walk_to_ip(decoder, pt_expand_ip(&packet, 0));
    }
    return 0;
}

/* Nothing is carried over a PSB, so the events do not depend on which ones end a segment. */
static int on_psb(struct pt_decoder *decoder)
{
    uint64_t offset = pt_input_offset(&decoder->input) - PT_PSB_SIZE;
    uint64_t ip;

    TRY(walk_to_psb(decoder));
    TRY(pt_emit_waiting_events(decoder, false));
    if (decoder->instructions)
        TRY(pt_emit_here(decoder, FLOW_ADVANCE, 0, 0));
    decoder->is_finished = pt_input_is_before(&decoder->stop, &decoder->input);
    if (decoder->is_finished)
        return 0;

    stop_tracing(decoder);
    decoder->return_count = 0;
    decoder->fup_meaning = FUP_ASYNC;
    decoder->clock = (struct pt_clock){decoder->clock.setup, decoder->input.span->reference};
    int result = read_status(decoder, &ip);
    if (result <= 0)
        return result;

    decoder->in_tx = decoder->next_in_tx;
    decoder->ip = ip;
    TRY(pt_emit_time(decoder, false));
    TRY(pt_update_context(decoder, 0));
    TRY(pt_emit_here(decoder, FLOW_PSB, offset, 0));
    decoder->needs_psb = decoder->setup.detail == PT_ONLY_PSBS;
    decoder->ip = is_before_enable(decoder->input) ? 0 : ip;
    return decoder->ip ? sync_at(decoder, ip) : 0;
}

static int on_packet(struct pt_decoder *decoder, const struct pt_packet *packet)
{
    switch (packet->type) {
    case PT_TNT:
        return on_bits(decoder, packet);
    case PT_TIP:
        return on_tip(decoder, packet);
    case PT_TIP_PGE:
        return on_enable(decoder, packet);
    case PT_TIP_PGD:
        return on_disable(decoder, packet);
    case PT_FUP:
        return on_fup(decoder, packet);
    case PT_PSB:
        return on_psb(decoder);
    case PT_OVF:
        return on_overflow(decoder);
    case PT_TRACESTOP:
        stop_tracing(decoder);
        return 0;
    default:
        return pt_on_event_packet(decoder, packet);
    }
}

/*
 * Takes the packets that make up nearly all of a trace, without the general parser. Short TNTs in a
 * row become one. Returns false at any other packet.
 */
static inline bool take_common_packet(struct pt_input *input, struct pt_packet *packet)
{
    const uint8_t *next = input->next;
    uint64_t bits = 0;
    unsigned count = 0;

    if (pt_input_left_in_span(input) < sizeof(uint64_t) || input->block_item_size)
        return false;
    if (*next == PT_TIP_OF_2_BYTES || *next == PT_TIP_OF_4_BYTES) {
        unsigned size = *next >> 5 << 1;
        *packet = (struct pt_packet){PT_TIP, *next >> 5,
                                     .payload = le32toh(load_u32(next + 1)) &
                                                UINT32_MAX >> (32 - 8 * size)};
        input->next += 1 + size;
        return true;
    }
    for (; next < input->next + PT_MAX_JOINED_TNTS && !(*next & 1) && *next > 2; next++) {
        unsigned added = 30 - (unsigned)__builtin_clz(*next);
        bits = bits << added | (*next >> 1 ^ 1U << added);
        count += added;
    }
    *packet = (struct pt_packet){PT_TNT, (uint16_t)count, .payload = bits << (63 - count) << 1};
    input->next = next;
    return count;
}

/* What ran up to a packet can be older than the time before that, so this comes after it. */
static int follow_patches(struct pt_decoder *decoder)
{
    const struct code_provider *provider = decoder->code.provider;

    if (!follows_code(decoder) || decoder->is_finished ||
        !provider->was_patched(provider, decoder->code.context.id, decoder->clock.tsc))
        return 0;
    decoder->block = NULL;
    if (decoder->instructions)
        TRY(pt_emit_here(decoder, FLOW_ADVANCE, 0, 0));
    return pt_update_context(decoder, 0);
}

int pt_decode_packet(struct pt_decoder *decoder)
{
    struct pt_packet packet;

    if (UNLIKELY(decoder->needs_psb)) {
        decoder->needs_psb = false;
        decoder->is_finished = !pt_input_find_psb(&decoder->input);
        return 0;
    }
    decoder->follows_cycles = false;
    if (take_common_packet(&decoder->input, &packet))
        return on_packet(decoder, &packet);

    int result = read_packet(decoder, &packet);
    TRY(result > 0 ? on_packet(decoder, &packet) : result);
    return decoder->code.provider->was_patched ? follow_patches(decoder) : 0;
}

void pt_decoder_init(struct pt_decoder *decoder, const struct pt_decoder_setup *setup,
                     const struct code_provider *provider, struct pt_input start,
                     struct pt_input stop)
{
    *decoder = (struct pt_decoder){.input = start,
                                   .stop = stop,
                                   .code.provider = provider,
                                   .clock.setup = setup->clock,
                                   .setup = *setup,
                                   .needs_psb = true,
                                   .next_mode = 64};
}

static int decode_packet_for_log(struct pt_decoder *decoder)
{
    const struct pt_input start = decoder->input;
    const bool skips = decoder->needs_psb;
    const size_t note = decoder->events->count;

    TRY(vec_push(decoder->events,
                 (struct flow_event){(uintptr_t)start.next, pt_input_offset(&start),
                                     .length = start.block_item_size, .kind = FLOW_PACKETS}));
    TRY(pt_decode_packet(decoder));

    /* A PSB that ends the segment is the next one's. */
    size_t size = decoder->input.span == start.span ? (size_t)(decoder->input.next - start.next)
                                                    : pt_input_left_in_span(&start);
    if (decoder->is_finished && size >= PT_PSB_SIZE &&
        memcmp(start.next + size - PT_PSB_SIZE, pt_psb_bytes, PT_PSB_SIZE) == 0)
        size -= PT_PSB_SIZE;
    decoder->events->items[note].flags = skips ? 0 : (uint16_t)MIN(size, UINT16_MAX);
    return 0;
}

int pt_decode(struct pt_decoder *decoder, struct block_cache *cache, size_t enough,
              flow_events *events)
{
    block_cache_trim(cache);
    decoder->code.cache = cache;
    decoder->block = NULL;
    decoder->events = events;

    while (decoder->setup.logs && !decoder->is_finished && events->count < enough)
        TRY(decode_packet_for_log(decoder));
    while (!decoder->is_finished && events->count < enough)
        TRY(pt_follow_paths(decoder, enough));
    return decoder->is_finished && decoder->instructions ? pt_emit_here(decoder, FLOW_ADVANCE, 0, 0)
                                                         : 0;
}

uint64_t pt_first_tsc(struct pt_input input)
{
    struct pt_packet packet;

    if (!pt_input_find_psb(&input))
        return 0;

    struct pt_clock clock = {.reference = input.span->reference};
    while (pt_input_read(&input, &packet) == PT_PARSED && packet.type != PT_PSBEND && !clock.tsc)
        if (packet.type == PT_TSC)
            pt_clock_apply(&clock, &packet, false);
    return clock.tsc;
}

#include "decode/pt/clock.h"

/* Time from MTC and CYC packets can run this far ahead of the next TSC packet. */
static const uint64_t TSC_SLIP = 0x10000;

static uint64_t ctc_to_tsc(const struct pt_clock *clock, uint64_t ticks)
{
    return (uint64_t)((__uint128_t)ticks * clock->setup.tsc_per_ctc_numerator /
                      clock->setup.tsc_per_ctc_denominator);
}

static void restart_cycles(struct pt_clock *clock)
{
    clock->cycle_base = clock->tsc;
    clock->cycles_since_base = 0;
}

/* Without CYC packets, cycles follow from the time that has passed. */
static void move_to(struct pt_clock *clock, uint64_t tsc, bool is_tracing)
{
    uint8_t base_ratio = clock->setup.max_non_turbo_ratio;

    if (!is_tracing) {
        clock->part_of_cycle = 0;
    } else if (!clock->counts_cycles && clock->tsc && tsc > clock->tsc && base_ratio) {
        uint64_t parts = (tsc - clock->tsc) * clock->ratio + clock->part_of_cycle;
        clock->cycles += parts / base_ratio;
        clock->part_of_cycle = (uint8_t)(parts % base_ratio);
    }
    clock->tsc = tsc;
}

static void apply_tsc(struct pt_clock *clock, uint64_t low_bits, bool is_tracing)
{
    uint64_t tsc = pt_widen_tsc(low_bits, clock->tsc ?: clock->reference);

    clock->packet_tsc = tsc;
    clock->has_tma = false;
    if (tsc >= clock->tsc || clock->tsc - tsc >= TSC_SLIP)
        move_to(clock, tsc, is_tracing);
    restart_cycles(clock);
}

static void apply_tma(struct pt_clock *clock, const struct pt_packet *packet)
{
    unsigned shift = clock->setup.mtc_shift;
    if (!clock->setup.tsc_per_ctc_denominator)
        return;

    uint64_t into_period = packet->payload & ((UINT64_C(1) << shift) - 1);
    clock->mtc_base = clock->packet_tsc - packet->count - ctc_to_tsc(clock, into_period);
    clock->base_ctc = (uint16_t)(packet->payload - into_period);
    clock->ctc_since_base = 0;
    clock->last_mtc = (uint8_t)(packet->payload >> shift);
    clock->last_mtc_is_partial = shift > 8;
    clock->has_tma = true;
}

uint64_t pt_clock_tsc_at(const struct pt_clock *clock, const struct pt_packet *tma)
{
    /* It is signed, as a TSC packet can slip past an MTC. */
    int16_t since_mtc = (int16_t)(tma->payload - clock->base_ctc - clock->ctc_since_base);

    return clock->mtc_base + ctc_to_tsc(clock, clock->ctc_since_base + (uint64_t)since_mtc) +
           tma->count;
}

static bool apply_mtc(struct pt_clock *clock, uint8_t mtc, bool is_tracing)
{
    if (!clock->has_tma)
        return false;

    /* A TMA has 16 bits of CTC, which with a long period are fewer than an MTC's eight. */
    unsigned shift = clock->setup.mtc_shift;
    unsigned wrap = clock->last_mtc_is_partial ? 1U << (16 - shift) : 256;
    unsigned periods = ((unsigned)(mtc - clock->last_mtc) & (wrap - 1)) ?: wrap;

    clock->last_mtc = mtc;
    clock->last_mtc_is_partial = false;
    clock->ctc_since_base += (uint64_t)periods << shift;

    uint64_t tsc = clock->mtc_base + ctc_to_tsc(clock, clock->ctc_since_base);
    move_to(clock, MAX(tsc, clock->tsc), is_tracing);
    restart_cycles(clock);
    return true;
}

static bool apply_cycles(struct pt_clock *clock, uint64_t cycles, bool is_tracing)
{
    clock->counts_cycles = true;
    clock->cycles += is_tracing ? cycles : 0;
    clock->cycles_since_base += cycles;
    if (!clock->cycle_base || !clock->ratio)
        return false;

    uint64_t ticks = clock->cycles_since_base * clock->setup.max_non_turbo_ratio / clock->ratio;
    clock->tsc = MAX(clock->tsc, clock->cycle_base + ticks);
    return true;
}

bool pt_clock_apply(struct pt_clock *clock, const struct pt_packet *packet, bool is_tracing)
{
    switch (packet->type) {
    case PT_CYC:
        return apply_cycles(clock, packet->payload, is_tracing);
    case PT_MTC:
        return apply_mtc(clock, (uint8_t)packet->payload, is_tracing);
    case PT_TSC:
        apply_tsc(clock, packet->payload, is_tracing);
        return true;
    case PT_TMA:
        apply_tma(clock, packet);
        return false;
    default:
        if (clock->ratio != (uint8_t)packet->payload)
            restart_cycles(clock);
        clock->ratio = (uint8_t)packet->payload;
        return false;
    }
}

void pt_clock_lose_track(struct pt_clock *clock)
{
    clock->has_tma = false;
    clock->cycle_base = 0;
}

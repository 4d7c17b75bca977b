/* Follows the time stamp counter through TSC, TMA, MTC, CYC and CBR packets. */
#pragma once

#include "decode/pt/packet.h"

struct pt_clock_setup {
    uint32_t tsc_per_ctc_numerator; /* 0 if unknown, like the next */
    uint32_t tsc_per_ctc_denominator;
    uint8_t mtc_shift;
    uint8_t max_non_turbo_ratio;
};

/* Set `setup` and `reference`, and zero the rest. */
struct pt_clock {
    struct pt_clock_setup setup;
    uint64_t reference;    /* a TSC from near this time, since packets lack the top byte */
    uint64_t tsc;          /* 0 until known */
    uint64_t cycles;       /* of the core, while tracing; the caller takes them */
    uint8_t part_of_cycle; /* over the highest ratio without turbo */
    uint8_t ratio;
    bool counts_cycles; /* CYC packets have been seen */

    uint64_t packet_tsc;
    uint64_t mtc_base; /* the TSC at the start of the MTC period that the last TMA fell in */
    uint64_t ctc_since_base;
    uint64_t cycle_base;
    uint64_t cycles_since_base;
    uint16_t base_ctc;
    uint8_t last_mtc;
    bool has_tma;
    bool last_mtc_is_partial;
};

static inline bool pt_is_timing(enum pt_packet_type type)
{
    return type >= PT_TSC && type <= PT_CBR;
}

/* The TSC with a packet's 56 bits that is nearest to `near`, unless that is 0. */
static inline uint64_t pt_widen_tsc(uint64_t low_bits, uint64_t near)
{
    return near ? near + (uint64_t)((int64_t)((low_bits - near) << 8) >> 8) : low_bits;
}

/* The TSC that belongs with the next TMA packet, by the MTCs since the last one. */
uint64_t pt_clock_tsc_at(const struct pt_clock *clock, const struct pt_packet *tma);

/* Returns whether the packet told the time. */
bool pt_clock_apply(struct pt_clock *clock, const struct pt_packet *packet, bool is_tracing);

/* After a gap, MTC and CYC packets have nothing to count from. */
void pt_clock_lose_track(struct pt_clock *clock);

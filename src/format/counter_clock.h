/* How the ticks of a hardware trace's counter turn into a recording's time: a TIME_CONV record. */
#pragma once

#include "base/cursor.h"
#include "format/records.h"

struct counter_clock {
    uint64_t zero;
    uint32_t multiplier; /* 0 if the recording does not tell */
    uint8_t shift;

    /* A counter of fewer than 64 bits has this mask, and counts on from `first_tick`. */
    uint64_t mask;
    uint64_t first_tick;
};

static inline struct counter_clock counter_clock_parse(const struct record *record)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    struct counter_clock clock;

    clock.shift = cursor_u64(&body) & 63;
    clock.multiplier = (uint32_t)cursor_u64(&body);
    clock.zero = cursor_u64(&body);
    clock.first_tick = cursor_u64(&body); /* an old record ends before this */
    clock.mask = cursor_u64(&body);
    cursor_u8(&body); /* cap_user_time_zero */
    bool is_short = cursor_u8(&body);
    if (!is_short)
        clock.mask = UINT64_MAX;
    return clock;
}

static inline uint64_t counter_clock_time(const struct counter_clock *clock, uint64_t ticks)
{
    ticks = clock->first_tick + ((ticks - clock->first_tick) & clock->mask);
    return clock->zero + (uint64_t)((__uint128_t)ticks * clock->multiplier >> clock->shift);
}

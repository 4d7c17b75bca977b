/* The layout that read_format gives to a counter's values, in a read and in a sample. */
#pragma once

#include "format/records.h"

#include <perk/sample.h>

/* `words` starts with the number of members, or with a lone value. The times follow. */
static inline size_t counts_header_words(uint64_t format)
{
    return 1 + !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
           !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
}

static inline size_t counts_member_words(uint64_t format)
{
    return !!(format & PERF_FORMAT_GROUP) + !!(format & PERF_FORMAT_ID) +
           !!(format & READ_FORMAT_LOST);
}

static inline size_t counts_size(uint64_t format, size_t members)
{
    return (counts_header_words(format) + members * counts_member_words(format)) * sizeof(uint64_t);
}

static inline uint64_t count_scale(uint64_t value, uint64_t time_enabled, uint64_t time_running)
{
    if (LIKELY(time_running >= time_enabled) || !time_running)
        return value;

    /* In integers, as the precision of long double differs between architectures. */
    unsigned __int128 scaled =
        ((unsigned __int128)value * time_enabled + time_running / 2) / time_running;
    return scaled < UINT64_MAX ? (uint64_t)scaled : UINT64_MAX;
}

/* `member` is 0 without PERF_FORMAT_GROUP. */
static inline void counts_decode(const unaligned_u64 *words, uint64_t format, size_t member,
                                 struct perk_count *count)
{
    const unaligned_u64 *next = words + 1;

    count->time_enabled = format & PERF_FORMAT_TOTAL_TIME_ENABLED ? *next++ : 0;
    count->time_running = format & PERF_FORMAT_TOTAL_TIME_RUNNING ? *next++ : 0;
    if (format & PERF_FORMAT_GROUP) {
        next += member * counts_member_words(format);
        count->value = *next++;
    } else {
        count->value = words[0];
    }
    count->id = format & PERF_FORMAT_ID ? *next++ : 0;
    count->lost = format & READ_FORMAT_LOST ? *next : 0;
    count->scaled = count_scale(count->value, count->time_enabled, count->time_running);
}

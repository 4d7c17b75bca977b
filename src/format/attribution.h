/* Which event a kernel record belongs to, and when it happened, without parsing the rest. */
#pragma once

#include "format/header.h"

/* One of a type that perk knows, which ends in a sample_id if the events have them. */
static inline bool record_is_from_kernel(const struct record *record)
{
    return record->type < RECORD_FIRST_TOOL_TYPE && record_type_name(record->type);
}

static inline bool record_is_switch(const struct record *record)
{
    return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

/* Reads a word at an offset from the start of a sample, or back from the end of another record. */
static inline uint64_t record_word(const struct record *record, size_t in_sample, size_t from_end)
{
    size_t offset =
        LIKELY(record->type == PERF_RECORD_SAMPLE) ? in_sample : record->size - from_end;
    bool is_inside = offset >= sizeof(*record) && offset <= record->size - sizeof(uint64_t);
    return LIKELY(is_inside) ? load_u64((const uint8_t *)record + offset) : 0;
}

/* The header has an event. Yields NULL for a sample whose id is none of the header's. */
static inline const struct event *record_event(const struct header *header,
                                               const struct record *record)
{
    const struct event *first = header->events.items[0];
    if (LIKELY(header->events.count == 1))
        return first;

    /* All events keep the id in the same place. Records that a tool made up have id 0. */
    uint64_t id = record_word(record, first->layout.id, first->layout.trailer_id);
    const struct event *event = header_event_by_id(header, id);
    return event || (id && record->type == PERF_RECORD_SAMPLE) ? event : first;
}

/* 0 if it has none. */
static inline uint64_t record_time(const struct event *event, const struct record *record)
{
    return record_word(record, event->layout.time, event->layout.trailer_time);
}

/*
 * The time that a kernel record is sorted by, or 0 if it takes effect where it is stored. Without
 * times on the side-band records, only the stored order keeps samples in their place among them.
 */
static inline uint64_t record_sort_time(const struct event *event, const struct record *record)
{
    uint64_t time = LIKELY(event->layout.trailer_time) ? record_time(event, record) : 0;
    return LIKELY(time != UINT64_MAX) ? time : 0;
}

/*
 * Puts records in time order, keeping the stored order among equal times. A recorder writes each
 * CPU's records in sorted runs, so this merges runs and never sorts or copies a record.
 * A zeroed one is empty.
 */
#pragma once

#include "format/attribution.h"
#include "format/chunk.h"

/* Records that follow one another in a chunk, with times that never decrease. */
struct run {
    uint64_t time; /* of `next` */
    uint64_t serial;
    const struct event *event; /* of `next` */
    const uint8_t *next;
    const uint8_t *end;
    struct chunk *chunk;
};

struct time_order {
    VEC(struct run) runs; /* a heap, by time and then serial */
    struct run growing;
    uint64_t growing_end_time;
    uint64_t latest_time;
    uint64_t round_limit;
    size_t bytes_in_round;
};

struct timed_record {
    const struct record *record;
    const struct event *event;
};

void time_order_release(struct time_order *order);

MUST_CHECK int time_order_start_run(struct time_order *order, struct timed_record first,
                                    uint64_t time, struct chunk *chunk);

MUST_CHECK static inline int time_order_add(struct time_order *order, struct timed_record added,
                                            uint64_t time, struct chunk *chunk)
{
    if (UNLIKELY((const uint8_t *)added.record != order->growing.end ||
                 time < order->growing_end_time || chunk != order->growing.chunk))
        return time_order_start_run(order, added, time, chunk);
    order->growing.end += added.record->size;
    order->growing_end_time = time;
    return 0;
}

/*
 * Ends a round, and yields the time up to which no record is still to come: the latest one of the
 * round before, since the recorder has visited every CPU since then.
 */
MUST_CHECK int time_order_end_round(struct time_order *order, uint64_t *safe_time);

/* Restores the heap after its first run has moved on or ended. */
void time_order_settle(struct time_order *order);

/*
 * Takes the earliest record of the rounds that have ended, unless it is later than `limit`. It
 * stays readable until the spent chunks are freed.
 */
static inline bool time_order_take(struct time_order *order, const struct header *header,
                                   uint64_t limit, struct timed_record *taken)
{
    struct run *run = order->runs.items;
    size_t count = order->runs.count;
    if (UNLIKELY(!count || run->time > limit))
        return false;

    *taken = (struct timed_record){(const struct record *)run->next, run->event};
    run->next += taken->record->size;
    if (LIKELY(run->next != run->end)) {
        const struct record *next = (const struct record *)run->next;
        /* It had an event when it was added; the fallback is for a file that changes meanwhile. */
        run->event = record_event(header, next) ?: run->event;
        run->time = record_time(run->event, next);
        if ((count < 2 || run->time < run[1].time) && (count < 3 || run->time < run[2].time))
            return true;
    }
    time_order_settle(order);
    return true;
}

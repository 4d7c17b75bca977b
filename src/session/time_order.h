/*
 * Puts records in time order, keeping the stored order among equal times. A recorder writes each
 * CPU's records in sorted runs, so this merges runs and never sorts or copies a record.
 * A zeroed one is empty.
 */
#pragma once

#include "format/attribution.h"
#include "format/reader.h"

enum {
    UNMARKED_ROUND_SIZE = 16 << 20,
    UNMARKED_ROUND_SIZE_PER_CPU = 2 << 20, /* four times perf's usual ring */
};

/* Records that follow one another in a chunk, with times that never decrease. */
struct run {
    const uint8_t *next;
    const uint8_t *end;
    const struct event *event; /* of `next` */
    struct chunk *chunk;
    uint64_t serial;
};

struct waiting_run {
    uint64_t time; /* of its next record */
    struct run *run;
};

struct time_order {
    VEC(struct waiting_run) runs; /* a heap, by time and then serial */
    struct run growing;
    uint64_t growing_start_time;
    uint64_t growing_end_time;
    uint64_t latest_time;
    uint64_t round_limit;
    size_t bytes_in_round;
    bool has_rounds; /* the owner has met a FINISHED_ROUND */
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
 * Takes from `stream` the samples at hand that continue the last run, and returns how many. It is
 * reader_next() and time_order_add() in a loop that stores nothing.
 */
size_t time_order_extend(struct time_order *order, const struct header *header,
                         struct byte_stream *stream);

/*
 * Ends a round, and yields the time up to which no record is still to come: the latest one of the
 * round before, since the recorder has visited every CPU since then.
 */
MUST_CHECK int time_order_end_round(struct time_order *order, uint64_t *safe_time);

/*
 * Old recorders mark no rounds, and a pipe's records cannot wait for ever. They drain far less than
 * this at a time, so when it says so, the caller ends a round all the same. A first round has not
 * shown its mark yet, and holds a ring of each CPU.
 */
static inline bool time_order_is_overdue(const struct time_order *order,
                                         const struct reader *reader)
{
    if (LIKELY(order->bytes_in_round < UNMARKED_ROUND_SIZE || order->has_rounds ||
               reader->file.is_regular))
        return false;

    struct cursor cpu_counts = header_feature(&reader->header, FEATURE_NRCPUS);
    cursor_u32(&cpu_counts); /* those that could be plugged in come first */
    return order->bytes_in_round / UNMARKED_ROUND_SIZE_PER_CPU >= cursor_u32(&cpu_counts);
}

/* Refuses a round that would fill the memory. The caller asks now and then. */
MUST_CHECK int time_order_check_round(const struct time_order *order, const struct reader *reader);

static inline bool comes_before(struct waiting_run a, struct waiting_run b)
{
    return UNLIKELY(a.time == b.time) ? a.run->serial < b.run->serial : a.time < b.time;
}

/* Puts `moved` in the place of the heap's first run, and lets it sink. */
static inline void time_order_settle(struct time_order *order, struct waiting_run moved)
{
    struct waiting_run *runs = order->runs.items;
    size_t count = order->runs.count;
    size_t index = 0;

    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && comes_before(runs[child + 1], runs[child]);
        if (!comes_before(runs[child], moved))
            break;
        runs[index].time = runs[child].time;
        runs[index].run = runs[child].run;
    }
    runs[index] = moved;
}

void time_order_end_first_run(struct time_order *order);

/* Moves the first run past its next record, which has this size and is not its last. */
static ALWAYS_INLINE void time_order_advance(struct time_order *order, const struct header *header,
                                             struct run *run, size_t size)
{
    const struct record *next = (const struct record *)(run->next + size);

    /* It had an event when it was added; the fallback is for a file that changes meanwhile. */
    const struct event *event = record_event(header, next) ?: run->event;
    uint64_t time = record_time(event, next);

    prefetch(run->next + 17 * size);
    run->next += size;
    run->event = event;
    time_order_settle(order, (struct waiting_run){time, run});
}

/*
 * Takes the earliest record of the rounds that have ended, unless it is later than `limit`. It
 * stays readable until the spent chunks are freed.
 */
static inline bool time_order_take(struct time_order *order, const struct header *header,
                                   uint64_t limit, struct timed_record *taken)
{
    if (UNLIKELY(!order->runs.count || order->runs.items[0].time > limit))
        return false;

    struct run *run = order->runs.items[0].run;
    *taken = (struct timed_record){(const struct record *)run->next, run->event};
    if (UNLIKELY(run->next + taken->record->size == run->end))
        time_order_end_first_run(order);
    else
        time_order_advance(order, header, run, taken->record->size);
    return true;
}

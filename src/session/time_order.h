/* The runs that wait for the end of a round, since earlier records may still come. */
#pragma once

#include "format/reader.h"
#include "session/runs.h"

enum {
    UNMARKED_ROUND_SIZE = 16 << 20,
    UNMARKED_ROUND_SIZE_PER_CPU = 2 << 20, /* four times perf's usual ring */
};

/* A zeroed one is empty. */
struct time_order {
    run_heap waiting;
    struct run *newest; /* while more records may join it; otherwise NULL */
    struct chunk *newest_chunk;
    uint64_t serial;
    uint64_t latest_time;
    uint64_t round_limit;
    size_t bytes_in_round;
    bool has_rounds; /* the owner has met a FINISHED_ROUND */
};

void time_order_release(struct time_order *order);

/* Completes a run that the reader has just passed, which has its first members, and a chunk's hold.
 */
void time_order_place(struct time_order *order, const struct reader *reader, struct run *run);

/* Each takes what the reader has just passed. `time` is that of the first record, and not 0. */
MUST_CHECK int time_order_add_run(struct time_order *order, const struct reader *reader,
                                  struct run run, uint64_t time);
MUST_CHECK int time_order_add(struct time_order *order, const struct reader *reader,
                              struct timed_record added, uint64_t time);

/*
 * Ends a round, and returns the time up to which no record is still to come: the latest one of the
 * round before, since the recorder has visited every CPU since then.
 */
uint64_t time_order_end_round(struct time_order *order);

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

/* The run with the earliest record, or NULL if that is later than `limit`. */
static inline const struct waiting_run *time_order_first(const struct time_order *order,
                                                         uint64_t limit)
{
    const struct waiting_run *first = order->waiting.items;
    return order->waiting.count && first->time <= limit ? first : NULL;
}

/* Takes that record. It stays readable until the spent chunks are freed. */
struct timed_record time_order_take_record(struct time_order *order, const struct header *header);

/* Takes its whole run, with the hold on its chunk. */
struct run time_order_take_run(struct time_order *order);

#include "session/time_order.h"

/* A round this long is most likely a whole file without rounds, which should not stay resident. */
enum {
    RESIDENT_ROUND_SIZE = 128 << 20
};

#define MAX_ROUND_IN_MEMORY (UINT64_C(4) << 30)

static void run_free(struct run *run)
{
    chunk_drop(run->chunk);
    free(run);
}

void time_order_release(struct time_order *order)
{
    vec_each(waiting, &order->runs)
        run_free(waiting->run);
    chunk_drop(TAKE(order->growing.chunk));
    vec_release(&order->runs);
}

static int close_growing_run(struct time_order *order)
{
    if (!order->growing.chunk)
        return 0;
    TRY(vec_reserve(&order->runs, 1));

    struct waiting_run closed = {order->growing_start_time,
                                 mem_copy(&order->growing, sizeof(order->growing))};
    if (!closed.run)
        return -ENOMEM;

    struct waiting_run *runs = order->runs.items;
    size_t index = order->runs.count++;
    for (; index && comes_before(closed, runs[(index - 1) / 2]); index = (index - 1) / 2)
        runs[index] = runs[(index - 1) / 2];
    runs[index] = closed;

    order->latest_time = MAX(order->latest_time, order->growing_end_time);
    order->bytes_in_round += (size_t)(order->growing.end - order->growing.next);
    order->growing.chunk = NULL;
    return 0;
}

int time_order_start_run(struct time_order *order, struct timed_record first, uint64_t time,
                         struct chunk *chunk)
{
    struct chunk *previous = order->growing.chunk;
    const uint8_t *start = (const uint8_t *)first.record;

    TRY(close_growing_run(order));
    if (previous && previous != chunk && order->bytes_in_round > RESIDENT_ROUND_SIZE)
        chunk_page_out(previous);
    order->growing = (struct run){.serial = order->growing.serial + 1,
                                  .event = first.event,
                                  .next = start,
                                  .end = start + first.record->size,
                                  .chunk = chunk_hold(chunk)};
    order->growing_start_time = order->growing_end_time = time;
    return 0;
}

size_t time_order_extend(struct time_order *order, const struct header *header,
                         struct byte_stream *stream)
{
    uint8_t *next = stream->next;
    uint64_t last_time = order->growing_end_time;
    size_t count = 0;

    if (next != order->growing.end || stream->chunk != order->growing.chunk)
        return 0;
    for (size_t left; (left = (size_t)(stream->end - next)) >= sizeof(struct record); count++) {
        const struct record *record = (const struct record *)next;
        if (record->type != PERF_RECORD_SAMPLE || record->size > left ||
            record->size < sizeof(*record))
            break;

        const struct event *event = record_event(header, record);
        uint64_t time = event && event->layout.trailer_time ? record_time(event, record) : 0;
        if (time < last_time || time == UINT64_MAX)
            break;
        last_time = time;
        next += record->size;
        prefetch(next + 16 * (size_t)record->size);
    }
    order->growing.end = stream->next = next;
    order->growing_end_time = last_time;
    return count;
}

int time_order_end_round(struct time_order *order, uint64_t *safe_time)
{
    TRY(close_growing_run(order));
    *safe_time = order->round_limit;
    order->round_limit = order->latest_time;
    order->bytes_in_round = 0;
    return 0;
}

int time_order_check_round(const struct time_order *order, const struct reader *reader)
{
    /* A plain file bounds its rounds by its size, and a folder is one round by design. */
    if (order->bytes_in_round <= MAX_ROUND_IN_MEMORY || !reader_has_rounds(reader) ||
        (reader->file.is_regular && reader->stream == &reader->stored))
        return 0;
    return failure(EFBIG,
                   "%s: more than the limit of 4 GiB of records wait in memory for the end of a "
                   "round; 'perk inject -o FILE' makes a plain file, which has no such limit",
                   reader->name);
}

void time_order_end_first_run(struct time_order *order)
{
    run_free(order->runs.items[0].run);
    if (--order->runs.count)
        time_order_settle(order, order->runs.items[order->runs.count]);
}

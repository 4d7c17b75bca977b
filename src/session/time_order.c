#include "session/time_order.h"

/* A round this long is most likely a whole file without rounds, which should not stay resident. */
enum {
    RESIDENT_ROUND_SIZE = 128 << 20
};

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

int time_order_end_round(struct time_order *order, uint64_t *safe_time)
{
    TRY(close_growing_run(order));
    *safe_time = order->round_limit;
    order->round_limit = order->latest_time;
    order->bytes_in_round = 0;
    return 0;
}

void time_order_end_first_run(struct time_order *order)
{
    run_free(order->runs.items[0].run);
    if (--order->runs.count)
        time_order_settle(order, order->runs.items[order->runs.count]);
}

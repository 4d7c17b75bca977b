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
    vec_each(waiting, &order->waiting)
        run_free(waiting->run);
    chunk_drop(TAKE(order->newest_chunk));
    vec_release(&order->waiting);
}

void time_order_place(struct time_order *order, const struct reader *reader, struct run *run)
{
    run->serial = ++order->serial;
    run->chunk = chunk_hold(reader_chunk(reader));
    run->offset_mask = reader->stream == &reader->stored ? UINTPTR_MAX : 0;
    run->offset_base = reader_offset_of(reader, (const struct record *)run->next) -
                       ((uintptr_t)run->next & run->offset_mask);
}

int time_order_add_run(struct time_order *order, const struct reader *reader, struct run run,
                       uint64_t time)
{
    TRY(vec_reserve(&order->waiting, 1));
    order->newest = TRY_MEMORY(mem_copy(&run, sizeof(run)));
    time_order_place(order, reader, order->newest);
    order->latest_time = MAX(order->latest_time, run.last_time);
    order->bytes_in_round += (size_t)(run.end - run.next);

    if (order->newest_chunk != order->newest->chunk) {
        if (order->newest_chunk && order->bytes_in_round > RESIDENT_ROUND_SIZE)
            chunk_page_out(order->newest_chunk);
        chunk_drop(order->newest_chunk);
        order->newest_chunk = chunk_hold(order->newest->chunk);
    }
    return run_heap_add(&order->waiting, (struct waiting_run){time, order->newest});
}

int time_order_add(struct time_order *order, const struct reader *reader, struct timed_record added,
                   uint64_t time)
{
    const uint8_t *start = (const uint8_t *)added.record;
    struct run *run = order->newest;

    if (!run || run->plain_samples || start != run->end || time < run->last_time ||
        run->chunk != reader_chunk(reader) ||
        added.offset != run->offset_base + ((uintptr_t)start & run->offset_mask))
        return time_order_add_run(
            order, reader, (struct run){start, start + added.record->size, added.event, time},
            time);
    run->end += added.record->size;
    run->last_time = time;
    order->latest_time = MAX(order->latest_time, time);
    order->bytes_in_round += added.record->size;
    return 0;
}

uint64_t time_order_end_round(struct time_order *order)
{
    uint64_t safe_time = order->round_limit;

    order->round_limit = order->latest_time;
    order->bytes_in_round = 0;
    order->newest = NULL;
    chunk_drop(TAKE(order->newest_chunk));
    return safe_time;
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

struct timed_record time_order_take_record(struct time_order *order, const struct header *header)
{
    struct waiting_run first = order->waiting.items[0];
    struct run *run = first.run;
    struct timed_record taken = {(const struct record *)run->next, run->event, run_offset(run)};
    bool goes_on = run_advance(run, header, &first.time);

    run_heap_settle_first(&order->waiting, first, goes_on);
    if (!goes_on)
        run_free(run);
    return taken;
}

struct run time_order_take_run(struct time_order *order)
{
    AUTO_FREE struct run *run = order->waiting.items[0].run;

    run_heap_remove_first(&order->waiting);
    return *run;
}

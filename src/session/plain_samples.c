/* The session thread's inner loop. Everything in it is serial, so it bounds what cores can bring.
 */
#include "session/feed.h"

#include "session/session_state.h"

enum {
    KNOWN_THREADS = 32
};

/* It stays right until a record that is no sample is applied. */
struct known_thread {
    uint64_t ids;
    const struct thread_state *state;
};

static inline bool starts_with_sample(struct waiting_run first, uint64_t limit)
{
    return first.time <= limit &&
           ((const struct record *)first.run->next)->type == PERF_RECORD_SAMPLE;
}

/* Returns 1 if the batch is full, and 0 if the next record is not for this loop. */
static int fill_batch(struct feed *feed, struct time_order *order, uint64_t limit,
                      struct known_thread *known_threads)
{
    const struct header *header = feed->header;
    struct batch *batch = feed->dispatcher.filling;
    struct batch_item *item = batch->items + batch->count;
    size_t bytes = batch->bytes;
    int result = 0;

    while (result == 0 && starts_with_sample(order->runs.items[0], limit)) {
        struct run *run = order->runs.items[0].run;
        const struct record *record = (const struct record *)run->next;
        const struct event *event = run->event;
        size_t size = record->size;
        if (UNLIKELY(run->next + size == run->end || size < event->layout.fixed_size ||
                     !event->layout.tid))
            break;

        const uint8_t *ids = run->next + event->layout.tid;
        struct known_thread *known = &known_threads[load_u32(ids + 4) % KNOWN_THREADS];
        if (UNLIKELY(known->ids != load_u64(ids) || !known->state)) {
            known->ids = load_u64(ids);
            TRY(feed_find_thread(feed, (struct timed_record){record, event}, &known->state));
        }
        prefetch_ahead_of_writing(item);
        *item++ = (struct batch_item){record, event, known->state, size, ITEM_SAMPLE_RECORD};
        bytes += size;
        result = item == batch->items + BATCH_SAMPLES || bytes >= feed->dispatcher.batch_bytes;
        time_order_advance(order, header, run, size);
    }
    feed->totals->samples += (size_t)(item - batch->items) - batch->count;
    batch->count = (size_t)(item - batch->items);
    batch->bytes = bytes;
    return result;
}

int feed_plain_samples(struct feed *feed, struct time_order *order, uint64_t limit)
{
    if (!order->runs.count || !starts_with_sample(order->runs.items[0], limit) ||
        feed->has_unusual_events || feed->announced_events < feed->header->events.count)
        return 0;

    struct known_thread known_threads[KNOWN_THREADS] = {0};
    int is_full;
    while ((is_full = fill_batch(feed, order, limit, known_threads)) > 0)
        TRY(dispatcher_send(&feed->dispatcher));
    return is_full;
}

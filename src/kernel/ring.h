/* The buffer through which the kernel hands over an event's records, and its AUX area. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <sys/uio.h>

/* A zeroed one is not mapped. Sizes are powers of two, and whole pages. */
struct ring {
    struct perf_event_mmap_page *control;
    uint8_t *data;
    size_t size;
    uint8_t *aux;
    size_t aux_size;
    bool aux_overwrites;
};

/* Positions are taken modulo the size. They can pass 0, so compare them only for equality. */
struct ring_batch {
    uint64_t start;
    uint64_t end;
};

/* The smallest size that holds `bytes`. */
uint64_t ring_size_for(uint64_t bytes);

/* These set no message: policy_explain_mmap() has one. */
MUST_CHECK int ring_map(struct ring *ring, int fd, size_t size);
/* For an event with write_backward. The kernel overwrites the oldest records. */
MUST_CHECK int ring_map_backward(struct ring *ring, int fd, size_t size);
/* After ring_map(). */
MUST_CHECK int ring_map_aux(struct ring *ring, int fd, size_t size, bool overwrites);
void ring_unmap(struct ring *ring);

/* The records not yet consumed, oldest first. The kernel leaves them alone until ring_consume(). */
struct ring_batch ring_peek(const struct ring *ring);
void ring_consume(struct ring *ring, struct ring_batch batch);

/*
 * The whole records of a paused backward ring, newest first, back to the start of an earlier such
 * batch; with a `since` of 0, all that it still holds.
 */
struct ring_batch ring_peek_backward(const struct ring *ring, uint64_t since);

/* The head as it is after all earlier reads of the data, which tells what may have changed under
 * them. */
uint64_t ring_head_after_reading(const struct ring *ring);

/* The batch's bytes, in place. The second span is empty unless the batch wraps. */
void ring_spans(const struct ring *ring, struct ring_batch batch, struct iovec spans[2]);

void ring_copy(const struct ring *ring, struct ring_batch batch, void *to);

/* The AUX bytes not yet consumed. If the area overwrites, all it holds: stop the event first. */
struct ring_batch ring_peek_aux(const struct ring *ring);
void ring_consume_aux(struct ring *ring, struct ring_batch batch);
void ring_aux_spans(const struct ring *ring, struct ring_batch batch, struct iovec spans[2]);

/* Records are aligned to 8 bytes, so a record's header and its 64-bit fields never wrap. */
static inline const void *ring_word(const struct ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->size - 1));
}

/* The size of the batch's first record, or 0 if it does not start with a whole one. */
static inline size_t ring_record_size(const struct ring *ring, struct ring_batch batch)
{
    if (batch.start == batch.end)
        return 0;
    size_t size = ((const struct perf_event_header *)ring_word(ring, batch.start))->size;
    return size % sizeof(uint64_t) || size > batch.end - batch.start ? 0 : size;
}

/* How many records the PERF_RECORD_LOST at `position` stands for. It has an id first. */
static inline uint64_t ring_lost_at(const struct ring *ring, uint64_t position)
{
    return load_u64(
        ring_word(ring, position + sizeof(struct perf_event_header) + sizeof(uint64_t)));
}

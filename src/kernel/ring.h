/* The buffer through which the kernel hands over an event's records, oldest first. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <sys/uio.h>

/* A zeroed one is not mapped. */
struct ring {
    struct perf_event_mmap_page *control;
    uint8_t *data;
    size_t size; /* of the data: a power of two, and whole pages */
};

/* Whole records, between positions that only grow and are taken modulo the ring's size. */
struct ring_batch {
    uint64_t start;
    uint64_t end;
};

/* Sets no message: policy_explain_mmap() has one. */
MUST_CHECK int ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

/* What has not been consumed. The kernel leaves it alone until ring_consume(). */
struct ring_batch ring_peek(const struct ring *ring);
void ring_consume(struct ring *ring, struct ring_batch batch);

/* The batch's bytes, in place. The second span is empty unless the batch wraps. */
void ring_spans(const struct ring *ring, struct ring_batch batch, struct iovec spans[2]);

void ring_copy(const struct ring *ring, struct ring_batch batch, void *to);

/* Records are aligned to 8 bytes, so a record's header and its 64-bit fields never wrap. */
static inline const void *ring_word(const struct ring *ring, uint64_t position)
{
    return ring->data + (position & (ring->size - 1));
}

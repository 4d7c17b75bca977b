#include "record/flight/mirror.h"

#include "kernel/hooks.h"

int mirror_init(struct mirror *mirror, size_t largest_sample)
{
    size_t size = mirror->ring.size;

    /* One writer can interrupt another, and some samples are larger than their attr suggests. */
    mirror->margin = MAX(2 * largest_sample, MIN(size / 16, RECORD_MAX_SIZE));
    /* The end of a record that wraps is repeated after the copy. */
    mirror->copy = mem_alloc(size + RECORD_MAX_SIZE);
    return mirror->copy ? 0 : -ENOMEM;
}

void mirror_release(struct mirror *mirror)
{
    ring_unmap(&mirror->ring);
    free(mirror->copy);
}

/*
 * The kernel moves the head only when a record is complete, and a pause does not wait for that. So
 * what counts as sound ends a margin short of where the head is after the copying.
 */
void mirror_update(struct mirror *mirror)
{
    const struct ring *ring = &mirror->ring;
    uint64_t head = ring_peek(ring).end;
    size_t fresh = MIN((size_t)(mirror->head - head), ring->size);
    struct iovec spans[2];

    ring_spans(ring, (struct ring_batch){head, head + fresh}, spans);
    memcpy(mirror->copy + (head & (ring->size - 1)), spans[0].iov_base, spans[0].iov_len);
    memcpy(mirror->copy, spans[1].iov_base, spans[1].iov_len);

    size_t at_risk = (size_t)(head - ring_head_after_reading(ring)) + mirror->margin;
    mirror->sound_size = MIN(mirror->sound_size + fresh, ring->size - MIN(at_risk, ring->size));
    mirror->head = head;
}

static int set_paused(const struct mirror *mirror, bool is_paused)
{
    int result = KERNEL_CALL(pause_output, mirror->fd, is_paused);
    return result < 0 ? kernel_failure(result, "pause or resume a buffer") : 0;
}

/* The bulk is copied first, so the pause is short whatever the size of the ring. */
int mirror_capture(struct mirror *mirror)
{
    mirror_update(mirror);
    TRY(set_paused(mirror, true));
    mirror_update(mirror);
    return set_paused(mirror, false);
}

int mirror_collect(struct mirror *mirror, struct flight_timeline *timeline)
{
    size_t ring_size = mirror->ring.size;
    size_t wanted = mirror->consumed - mirror->head;
    size_t limit = MIN(wanted, mirror->sound_size);
    size_t taken = 0;

    while (limit - taken >= sizeof(struct record)) {
        size_t offset = (mirror->head + taken) & (ring_size - 1);
        const struct record *record = (const void *)(mirror->copy + offset);

        if (record->size <= sizeof(*record) || record->size % sizeof(uint64_t))
            return failure(EPROTO, "the kernel's buffer holds a damaged record");
        if (record->size > limit - taken)
            break;
        if (offset + record->size > ring_size)
            memcpy(mirror->copy + ring_size, mirror->copy, offset + record->size - ring_size);
        TRY(timeline_add(timeline, (struct flight_moment){.record = record,
                                                          .order = SIZE_MAX - taken,
                                                          .is_from_ring = true}));
        taken += record->size;
    }
    if (taken && taken < wanted)
        timeline->complete_since =
            MAX(timeline->complete_since, vec_last(&timeline->moments)->time);
    return 0;
}

/*
 * A ring is the buffer through which the kernel hands over samples and other records. The meter
 * owns it.
 *
 * A forward ring is read oldest first, and when it is full, new records are lost. An event with
 * `write_backward` gets a backward ring: it is read newest first, and old records are overwritten.
 *
 * Threads: see <perk/meter.h>.
 */
#ifndef PERK_RING_H
#define PERK_RING_H

#include <perk/counter.h>

#include <sys/uio.h>

PERK_BEGIN_DECLARATIONS

struct perk_ring;

/* The AUX area keeps the newest bytes instead of stopping when it is full. */
#define PERK_RING_AUX_OVERWRITE 1U

/* Sizes are in bytes, up to 1 GiB, and are rounded up to a power of two of pages. */
struct perk_ring_options {
    size_t size;
    size_t data_size; /* 0 for 256 KiB */
    size_t aux_size;  /* 0 for no AUX area */
    uint64_t flags;   /* 0 or PERK_RING_AUX_OVERWRITE */
};

/* Gives one counter a ring. `options` may be NULL. On failure *ring is NULL. */
PERK_API int perk_counter_map(struct perk_counter *counter, const struct perk_ring_options *options,
                              struct perk_ring **ring);

/*
 * Gives a ring to every counter that has none. Those on one CPU share one, or else those of one
 * thread. Different events share only if they have the same direction, clock and sample_id_all,
 * and record PERF_SAMPLE_IDENTIFIER. `options` may be NULL.
 */
PERK_API int perk_meter_map(struct perk_meter *meter, const struct perk_ring_options *options);

/* Rings are numbered from 0. NULL past the last. */
PERK_API struct perk_ring *perk_meter_ring(struct perk_meter *meter, size_t index);

/*
 * Waits until a ring passes its attr's wakeup_events or watermark, by default half full. Returns
 * 1 then, and 0 after `timeout_ms` (-1 for never). -ESRCH says that all the measured tasks have
 * exited: read the rings one last time. A signal handler ends the wait with -EINTR.
 */
PERK_API int perk_meter_wait(struct perk_meter *meter, int timeout_ms);

/*
 * Stores pointers to up to `capacity` unread records, and returns how many. They lie in the ring;
 * only one that wraps around its end is copied. They are valid until the next perk_ring_read() or
 * perk_ring_release(), which gives their room back to the kernel.
 *
 * A backward ring is paused from the first such call until one returns 0 or it is released, and
 * loses new records meanwhile. It is read back to where the previous reading began.
 */
PERK_API int perk_ring_read(struct perk_ring *ring, const struct perf_event_header **records,
                            size_t capacity);

/* Gives back what was read, records and AUX bytes. A backward ring skips its older records. */
PERK_API int perk_ring_release(struct perk_ring *ring);

/*
 * The sum of the PERF_RECORD_LOST records that have been read. The kernel writes one only with the
 * next record that fits. With PERF_FORMAT_LOST (Linux 6.0), a count's `lost` has them at once.
 */
PERK_API uint64_t perk_ring_lost(const struct perk_ring *ring);

/*
 * Parses a sample, or the sample_id at the end of any other record. Set sample->size first. In a
 * ring that several events share, each must record PERF_SAMPLE_IDENTIFIER.
 */
PERK_API int perk_ring_parse(const struct perk_ring *ring, const struct perf_event_header *record,
                             struct perk_sample *sample);

/*
 * Stores where the unread bytes of the AUX area lie; the second span is empty unless they wrap.
 * `offset`, which may be NULL, gets their position in the trace, as in PERF_RECORD_AUX. They are
 * valid until the next such call or perk_ring_release().
 *
 * The kernel disables an event whose area is full, so enable it after each release.
 *
 * With PERK_RING_AUX_OVERWRITE it is all that the area holds. Disable the event first. Intel PT
 * counts no laps there, so `offset` is then a place in the area.
 */
PERK_API int perk_ring_read_aux(struct perk_ring *ring, struct iovec spans[2], uint64_t *offset);

PERK_END_DECLARATIONS

#endif

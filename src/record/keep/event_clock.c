/* Relates the times of records to those of files. */
#include "record/keep/witness.h"

#include "base/clock.h"
#include "kernel/hooks.h"
#include "kernel/ring.h"

/* The mapping of an event's own ring is the first that it reports, and its time ends the record. */
static bool time_own_mapping(int fd, uint64_t *offset)
{
    CLEANUP(ring_unmap) struct ring ring = {0};

    if (ring_map(&ring, fd, (size_t)getpagesize()) < 0)
        return false;

    uint64_t now = clock_now(CLOCK_REALTIME);
    struct ring_batch batch = ring_peek(&ring);
    size_t size = ring_record_size(&ring, batch);
    if (size)
        *offset = now - load_u64(ring_word(&ring, batch.start + size - sizeof(uint64_t)));
    return size;
}

bool event_clock_offset(const struct perf_event_attr *attr, uint64_t *offset)
{
    if (attr->use_clockid) {
        uint64_t own = clock_now(attr->clockid);
        *offset = clock_now(CLOCK_REALTIME) - own;
        return true;
    }
    /* The default clock is the scheduler's, which only a record can tell. */
    struct perf_event_attr probe = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(probe),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap_data = 1,
        .sample_id_all = 1,
    };
    int fd = KERNEL_CALL(perf_event_open, &probe, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return false;

    bool is_known = time_own_mapping(fd, offset);
    KERNEL_CALL(close, fd);
    return is_known;
}

#include "record/buffers.h"

#include "kernel/hooks.h"
#include "record/sampling.h"

#include <inttypes.h>

/* The kernel wakes the recorder when a ring is half full, so this leaves it 125 ms to respond. */
#define FILLS_PER_SECOND 4
#define SMALLEST_DEFAULT_SIZE (UINT64_C(512) << 10)
#define LARGEST_DEFAULT_SIZE (UINT64_C(32) << 20)
#define LARGEST_DEFAULT_TOTAL (UINT64_C(256) << 20)

static uint64_t default_size(const struct event_specs *specs, size_t ring_count)
{
    uint64_t wanted = sampling_bytes_per_second(specs) / FILLS_PER_SECOND;
    uint64_t limit = MIN(LARGEST_DEFAULT_SIZE, LARGEST_DEFAULT_TOTAL / ring_count);
    uint64_t size = SMALLEST_DEFAULT_SIZE;

    /* To the nearest power of two. */
    while (size + size / 2 < wanted && size * 2 <= limit)
        size *= 2;
    return size;
}

static void unmap_all(struct buffers *buffers)
{
    for (size_t cpu = 0; cpu < buffers->count; cpu++)
        ring_unmap(&buffers->rings[cpu]);
}

static int map_all(struct buffers *buffers, const struct counters *counters, uint64_t size)
{
    unmap_all(buffers);
    for (size_t cpu = 0; cpu < buffers->count; cpu++)
        TRY(ring_map(&buffers->rings[cpu], counters_first_fd(counters, cpu), size));
    return 0;
}

static int share_rings(const struct counters *counters)
{
    vec_each(counter, &counters->list) {
        int fd = counter->fd, owner = counters_first_fd(counters, counter->cpu_index);
        int result = fd < 0 || fd == owner ? 0 : KERNEL_CALL(set_output, fd, owner);
        if (result < 0)
            return kernel_failure(result, "make events share a buffer");
    }
    return 0;
}

int buffers_map(struct buffers *buffers, const struct counters *counters,
                const struct event_specs *specs, uint64_t size, const struct policy *policy)
{
    uint64_t smallest = 0;
    bool may_shrink = !size;

    vec_each(spec, &specs->list)
        smallest = MAX(smallest, ring_size_for(2 * sampling_sample_size(&spec->attr)));
    size = size ? ring_size_for(size) : default_size(specs, counters->cpu_count);
    if (size < smallest)
        return failure(EINVAL,
                       "a buffer of %" PRIu64 " KiB is too small for these samples; use -m %" PRIu64
                       "K or more",
                       size / 1024, smallest / 1024);
    if (!(buffers->rings = mem_zeroed(counters->cpu_count, sizeof(*buffers->rings))))
        return -ENOMEM;
    buffers->count = counters->cpu_count;

    for (int result; (result = map_all(buffers, counters, size)) < 0; size /= 2) {
        if (!may_shrink || size <= smallest || (result != -EPERM && result != -ENOMEM))
            return policy_explain_mmap(policy, result, size, buffers->count);
        buffers->was_shrunk = true;
    }
    for (size_t cpu = 0; cpu < buffers->count; cpu++)
        TRY(vec_push(&buffers->polled, (struct pollfd){counters_first_fd(counters, cpu), POLLIN}));
    buffers->counters = counters;
    return share_rings(counters);
}

void buffers_release(struct buffers *buffers)
{
    unmap_all(buffers);
    free(buffers->rings);
    vec_release(&buffers->polled);
    *buffers = (struct buffers){0};
}

int buffers_wait(struct buffers *buffers, const int *others, size_t other_count, int timeout_ms)
{
    buffers->polled.count = buffers->count;
    for (size_t i = 0; i < other_count; i++)
        TRY(vec_push(&buffers->polled, (struct pollfd){others[i], POLLIN}));

    struct pollfd *fds = buffers->polled.items;
    int result = KERNEL_CALL(poll, fds, buffers->polled.count, timeout_ms);
    if (result < 0 && result != -EINTR)
        return kernel_failure(result, "wait for samples");

    /* An event whose tasks have all gone would wake every poll. Any other hears of the ring too. */
    for (size_t cpu = 0; cpu < buffers->count; cpu++) {
        if (fds[cpu].revents & (POLLHUP | POLLERR))
            fds[cpu].fd = counters_next_fd(buffers->counters, cpu, fds[cpu].fd);
    }
    return 0;
}

bool buffers_have_hung_up(const struct buffers *buffers)
{
    for (size_t cpu = 0; cpu < buffers->count; cpu++)
        if (buffers->polled.items[cpu].fd >= 0)
            return false;
    return true;
}

/* The leading records of the batch that lie in one piece, or else the one that wraps. */
static int take_run(const struct ring *ring, struct ring_batch batch, struct ring_batch *run)
{
    size_t room = ring->size - (batch.start & (ring->size - 1));

    *run = (struct ring_batch){batch.start, batch.start};
    while (run->end != batch.end) {
        size_t size = ring_record_size(ring, (struct ring_batch){run->end, batch.end});
        if (!size)
            return failure(EPROTO, "the kernel's buffer holds a damaged record");
        if (run->end != run->start && run->end - run->start + size > room)
            break;
        run->end += size;
    }
    return 0;
}

static int pass_run(const struct ring *ring, struct ring_batch run, struct stage *stage)
{
    struct iovec spans[2];
    ring_spans(ring, run, spans);
    if (!spans[1].iov_len)
        return stage->add(stage, spans[0].iov_base, spans[0].iov_len);

    AUTO_FREE void *record = mem_alloc(run.end - run.start);
    if (!record)
        return -ENOMEM;
    ring_copy(ring, run, record);
    return stage->add(stage, record, run.end - run.start);
}

int buffers_drain(struct buffers *buffers, struct stage *stage)
{
    for (struct ring *ring = buffers->rings; ring < buffers->rings + buffers->count; ring++) {
        for (struct ring_batch batch = ring_peek(ring), run; batch.start != batch.end;
             batch.start = run.end) {
            TRY(take_run(ring, batch, &run));
            TRY(pass_run(ring, run, stage));
            ring_consume(ring, run);
        }
    }
    return stage->end_round(stage);
}

bool buffers_may_have_filled(const struct buffers *buffers)
{
    for (const struct ring *ring = buffers->rings; ring < buffers->rings + buffers->count; ring++)
        if (ring_peek(ring).end + RECORD_MAX_SIZE >= ring->size)
            return true;
    return false;
}

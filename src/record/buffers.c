#include "record/buffers.h"

#include "kernel/hooks.h"
#include "record/ring_sizes.h"

static void unmap_all(struct buffers *buffers)
{
    for (size_t cpu = 0; cpu < buffers->count; cpu++)
        ring_unmap(&buffers->rings[cpu]);
    vec_each(mirror, &buffers->mirrors)
        mirror_release(mirror);
    buffers->mirrors.count = 0;
}

/*
 * The descriptor that follows `fd` among those that write to one of a CPU's two rings, or -1. The
 * one that follows -1 owns the ring.
 */
static int next_fd(const struct buffers *buffers, size_t cpu, bool is_backward, int fd)
{
    const struct counters *counters = buffers->counters;
    bool is_past = fd < 0;

    for (size_t i = cpu; i < counters->list.count; i += counters->cpu_count) {
        const struct counter *counter = &counters->list.items[i];
        if (is_past && counter->fd >= 0 &&
            buffers->specs->list.items[counter->event].attr.write_backward == is_backward)
            return counter->fd;
        is_past |= counter->fd == fd;
    }
    return -1;
}

static int owner_of(const struct buffers *buffers, size_t cpu, bool is_backward)
{
    return next_fd(buffers, cpu, is_backward, -1);
}

/* Sets no message. There is room for the mirrors. */
static int map_all(struct buffers *buffers, const struct ring_sizes *sizes)
{
    unmap_all(buffers);
    for (size_t cpu = 0; cpu < buffers->count; cpu++) {
        struct mirror mirror = {.fd = owner_of(buffers, cpu, true)};

        TRY(ring_map(&buffers->rings[cpu], owner_of(buffers, cpu, false), sizes->forward.size));
        if (mirror.fd < 0)
            continue;
        TRY(ring_map_backward(&mirror.ring, mirror.fd, sizes->backward.size));
        buffers->mirrors.items[buffers->mirrors.count++] = mirror;
    }
    return 0;
}

static int share_rings(const struct buffers *buffers)
{
    vec_each(counter, &buffers->counters->list) {
        bool is_backward = buffers->specs->list.items[counter->event].attr.write_backward;
        int fd = counter->fd, owner = owner_of(buffers, counter->cpu_index, is_backward);
        int result = fd < 0 || fd == owner ? 0 : KERNEL_CALL(set_output, fd, owner);
        if (result < 0)
            return kernel_failure(result, "make events share a buffer");
    }
    return 0;
}

int buffers_map(struct buffers *buffers, const struct counters *counters,
                const struct event_specs *specs, uint64_t size, uint64_t window,
                const struct policy *policy)
{
    struct ring_sizes sizes;

    TRY(ring_sizes_choose(&sizes, specs, counters->cpu_count, size, window));
    TRY(vec_reserve(&buffers->mirrors, counters->cpu_count));
    if (!(buffers->rings = mem_zeroed(counters->cpu_count, sizeof(*buffers->rings))))
        return -ENOMEM;
    buffers->count = counters->cpu_count;
    buffers->counters = counters;
    buffers->specs = specs;

    for (int result; (result = map_all(buffers, &sizes)) < 0;) {
        if ((result != -EPERM && result != -ENOMEM) || !ring_sizes_shrink(&sizes))
            return policy_explain_mmap(policy, result, sizes.backward.size ?: sizes.forward.size,
                                       buffers->count);
        buffers->was_shrunk = true;
    }
    vec_each(mirror, &buffers->mirrors)
        TRY(mirror_init(mirror, sizes.backward.largest_sample));
    buffers->backward_size = buffers->mirrors.count * sizes.backward.size;
    for (size_t cpu = 0; cpu < buffers->count; cpu++)
        TRY(vec_push(&buffers->polled, (struct pollfd){owner_of(buffers, cpu, false), POLLIN}));
    return share_rings(buffers);
}

void buffers_release(struct buffers *buffers)
{
    unmap_all(buffers);
    free(buffers->rings);
    vec_release(&buffers->mirrors);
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
            fds[cpu].fd = next_fd(buffers, cpu, false, fds[cpu].fd);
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

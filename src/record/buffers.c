#include "record/buffers.h"

#include "kernel/hooks.h"
#include "record/sampling.h"

#include <limits.h>

enum {
    LARGEST_SIDE_BAND_RECORD = PATH_MAX + 256 /* with a record of loss before it */
};

enum ring_kind {
    RING_FORWARD,
    RING_SIDE_BAND,
    RING_BACKWARD,
};

static size_t drained_count(const struct buffers *buffers)
{
    return buffers->has_side_band_rings ? 2 * buffers->count : buffers->count;
}

static void unmap_all(struct buffers *buffers)
{
    for (size_t i = 0; i < drained_count(buffers); i++)
        ring_unmap(&buffers->rings[i]);
    vec_each(mirror, &buffers->mirrors)
        mirror_release(mirror);
    buffers->mirrors.count = 0;
}

static enum ring_kind kind_of(const struct buffers *buffers, const struct counter *counter)
{
    const struct event_spec *spec = &buffers->specs->list.items[counter->event];

    if (spec->attr.write_backward)
        return RING_BACKWARD;
    return buffers->has_side_band_rings && (spec->attr.task || spec->is_stand_in) ? RING_SIDE_BAND
                                                                                  : RING_FORWARD;
}

/*
 * The descriptor that follows `fd` among those that write to one of a CPU's rings, or -1. The one
 * that follows -1 owns the ring.
 */
static int next_fd(const struct buffers *buffers, size_t cpu, enum ring_kind kind, int fd)
{
    const struct counters *counters = buffers->counters;
    bool is_past = fd < 0;

    for (size_t i = cpu; i < counters->list.count; i += counters->cpu_count) {
        const struct counter *counter = &counters->list.items[i];
        if (is_past && counter->fd >= 0 && kind_of(buffers, counter) == kind)
            return counter->fd;
        is_past |= counter->fd == fd;
    }
    return -1;
}

/* The same for an index into `rings`. */
static int next_drained_fd(const struct buffers *buffers, size_t index, int fd)
{
    return index < buffers->count ? next_fd(buffers, index, RING_FORWARD, fd)
                                  : next_fd(buffers, index - buffers->count, RING_SIDE_BAND, fd);
}

static bool is_in_view(const struct buffers *buffers, size_t index)
{
    size_t cpu_index = index < buffers->count ? index : index - buffers->count;

    return !buffers->part ||
           cpu_list_has(buffers->part, counters_at(buffers->counters, 0, cpu_index)->cpu);
}

static int list_polled(struct buffers *buffers)
{
    for (size_t i = 0; i < drained_count(buffers); i++) {
        int fd = is_in_view(buffers, i) ? next_drained_fd(buffers, i, -1) : -1;
        TRY(vec_push(&buffers->polled, (struct pollfd){fd, POLLIN}));
    }
    return 0;
}

/* On the others, there are only side-band records. */
static size_t count_sampled_cpus(const struct counters *counters, const struct event_specs *specs)
{
    size_t count = 0;

    for (size_t cpu = 0; cpu < counters->cpu_count; cpu++) {
        bool is_sampled = false;
        for (size_t event = 0; event < specs->list.count; event++) {
            const struct event_spec *spec = &specs->list.items[event];
            is_sampled |= counters_at(counters, event, cpu)->fd >= 0 && !spec->is_stand_in &&
                          !(spec->attr.task && attr_is_dummy(&spec->attr));
        }
        count += is_sampled;
    }
    return count;
}

/* Sets no message. There is room for the mirrors. */
static int map_all(struct buffers *buffers, const struct ring_sizes *sizes)
{
    unmap_all(buffers);
    buffers->has_side_band_rings =
        sizes->side_band.size && count_sampled_cpus(buffers->counters, buffers->specs);
    buffers->forward_size = sizes->forward.size;
    for (size_t i = 0; i < drained_count(buffers); i++) {
        int fd = next_drained_fd(buffers, i, -1);
        if (fd >= 0)
            TRY(ring_map(&buffers->rings[i], fd,
                         i < buffers->count ? sizes->forward.size : sizes->side_band.size));
    }
    for (size_t cpu = 0; cpu < buffers->count; cpu++) {
        struct mirror mirror = {.fd = next_fd(buffers, cpu, RING_BACKWARD, -1)};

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
        int fd = counter->fd;
        int owner = next_fd(buffers, counter->cpu_index, kind_of(buffers, counter), -1);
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

    TRY(ring_sizes_choose(&sizes, specs, count_sampled_cpus(counters, specs) ?: counters->cpu_count,
                          size, window, policy));
    TRY(vec_reserve(&buffers->mirrors, counters->cpu_count));
    buffers->rings = TRY_MEMORY(mem_zeroed(2 * counters->cpu_count, sizeof(*buffers->rings)));
    buffers->count = counters->cpu_count;
    buffers->counters = counters;
    buffers->specs = specs;

    for (int result; (result = map_all(buffers, &sizes)) < 0;) {
        if ((result != -EPERM && result != -ENOMEM) || !ring_sizes_shrink(&sizes))
            return policy_explain_mmap(policy, result, sizes.backward.size ?: sizes.forward.size,
                                       buffers->count);
    }
    buffers->was_shrunk = sizes.was_shrunk;
    buffers->largest_sample = sizes.forward.largest_sample;
    vec_each(mirror, &buffers->mirrors)
        TRY(mirror_init(mirror, sizes.backward.largest_sample));
    buffers->backward_size = buffers->mirrors.count * sizes.backward.size;
    TRY(list_polled(buffers));
    return share_rings(buffers);
}

int buffers_view_part(const struct buffers *buffers, const struct cpu_list *cpus,
                      struct buffers *part)
{
    *part = *buffers;
    part->part = cpus;
    part->polled = (typeof(part->polled)){0};
    return list_polled(part);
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
    buffers->polled.count = drained_count(buffers);
    for (size_t i = 0; i < other_count; i++)
        TRY(vec_push(&buffers->polled, (struct pollfd){others[i], POLLIN}));

    struct pollfd *fds = buffers->polled.items;
    int result = KERNEL_CALL(poll, fds, buffers->polled.count, timeout_ms);
    if (result < 0 && result != -EINTR)
        return kernel_failure(result, "wait for samples");

    /* An event whose tasks have all gone would wake every poll. Any other hears of the ring too. */
    bool have_hung_up = true;
    for (size_t i = 0; i < drained_count(buffers); i++) {
        if (fds[i].revents & (POLLHUP | POLLERR))
            fds[i].fd = next_drained_fd(buffers, i, fds[i].fd);
        have_hung_up &= fds[i].fd < 0;
    }
    buffers->have_hung_up = have_hung_up;
    return 0;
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
        return stage_add(stage, spans[0].iov_base, spans[0].iov_len);

    AUTO_FREE void *record = TRY_MEMORY(mem_alloc(run.end - run.start));
    ring_copy(ring, run, record);
    return stage_add(stage, record, run.end - run.start);
}

static int drain_ring(struct ring *ring, bool has_side_band, size_t marked_room,
                      struct stage *stage)
{
    static const struct record gap = {RECORD_SIDE_BAND_GAP, 0, sizeof(gap)};
    static const struct record mark = {RECORD_SAMPLE_GAP, 0, sizeof(mark)};
    bool has_gap = false;

    if (!ring->control)
        return 0;
    for (struct ring_batch batch = ring_peek(ring), run; batch.start != batch.end;
         batch.start = run.end) {
        TRY(take_run(ring, batch, &run));
        TRY(pass_run(ring, run, stage));
        ring_consume(ring, run);
        /* The kernel would tell of a loss only with the next record, and not of what kind. */
        size_t room = ring->size - MIN(ring->size, ring_peek(ring).end - run.start);
        has_gap |= room < LARGEST_SIDE_BAND_RECORD;
        if (room < marked_room)
            TRY(stage_add(stage, &mark, sizeof(mark)));
    }
    return has_side_band && has_gap ? stage_add(stage, &gap, sizeof(gap)) : 0;
}

/* Side-band records go first, so that most mappings come before their samples. */
int buffers_drain(struct buffers *buffers, struct stage *stage)
{
    size_t marked_room =
        buffers->marks_gaps ? buffers->largest_sample + LARGEST_SIDE_BAND_RECORD : 0;

    for (size_t i = buffers->count; i < drained_count(buffers); i++) {
        if (is_in_view(buffers, i))
            TRY(drain_ring(&buffers->rings[i], true, 0, stage));
    }
    for (size_t i = 0; i < buffers->count; i++) {
        if (is_in_view(buffers, i))
            TRY(drain_ring(&buffers->rings[i], !buffers->has_side_band_rings, marked_room, stage));
    }
    return stage_end_round(stage);
}

bool buffers_may_have_filled(const struct buffers *buffers)
{
    for (size_t i = 0; i < drained_count(buffers); i++)
        if (buffers->rings[i].control &&
            ring_peek(&buffers->rings[i]).end + RECORD_MAX_SIZE >= buffers->rings[i].size)
            return true;
    return false;
}

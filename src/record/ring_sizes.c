/* How large each CPU's rings are, from the rate and size of samples. */
#include "record/sampling.h"

#include "base/clock.h"
#include "format/event.h"
#include "kernel/ring.h"
#include "record/trace/trace.h"

#include <inttypes.h>
#include <unistd.h>

/* The kernel wakes the recorder when a ring is half full, so this leaves it 125 ms to respond. */
#define FILLS_PER_SECOND 4
#define SMALLEST_DEFAULT_SIZE (UINT64_C(512) << 10)
#define LARGEST_DEFAULT_SIZE (UINT64_C(32) << 20)
#define LARGEST_DEFAULT_TOTAL (UINT64_C(256) << 20)
#define LARGEST_WINDOW_TOTAL (UINT64_C(1) << 30)
#define SMALLEST_SIDE_BAND_SIZE (UINT64_C(32) << 10)
#define WINDOW_HEADROOM 1.25

static uint64_t default_size(const struct event_specs *specs, size_t cpu_count)
{
    uint64_t wanted = sampling_bytes_per_second(specs) / FILLS_PER_SECOND;
    uint64_t limit = MIN(LARGEST_DEFAULT_SIZE, LARGEST_DEFAULT_TOTAL / cpu_count);
    /* A trace's areas count against the same limit on locked memory. */
    uint64_t size = trace_setup_find(specs) ? SMALLEST_DEFAULT_SIZE / 2 : SMALLEST_DEFAULT_SIZE;

    /* To the nearest power of two. */
    while (size + size / 2 < wanted && size * 2 <= limit)
        size *= 2;
    return size;
}

static uint64_t window_size(const struct event_specs *specs, size_t cpu_count, uint64_t window)
{
    double seconds = WINDOW_HEADROOM * (double)window / NS_PER_SECOND;
    double wanted = (double)sampling_bytes_per_second(specs) * seconds;
    uint64_t size = SMALLEST_DEFAULT_SIZE;

    while ((double)size < wanted && size * 2 <= LARGEST_WINDOW_TOTAL / cpu_count)
        size *= 2;
    return size;
}

static int settle(struct ring_size *ring, unsigned fewest_samples, uint64_t wanted, uint64_t usual)
{
    uint64_t smallest = ring_size_for(fewest_samples * ring->largest_sample);

    ring->size = wanted ? ring_size_for(wanted) : MAX(usual, smallest);
    ring->smallest = wanted ? ring->size : smallest;
    if (ring->size < smallest)
        return failure(EINVAL,
                       "a buffer of %" PRIu64 " KiB is too small for these samples; use -m %" PRIu64
                       "K or more",
                       ring->size / 1024, smallest / 1024);
    return 0;
}

static uint64_t side_band_size_beside(const struct ring_size *samples)
{
    return MAX(SMALLEST_DEFAULT_SIZE, samples->size / 16);
}

static int choose_freely(struct ring_sizes *sizes, const struct event_specs *specs,
                         size_t cpu_count, uint64_t wanted, uint64_t window)
{
    uint64_t usual = default_size(specs, cpu_count);
    bool drains_samples = false;

    *sizes = (struct ring_sizes){0};
    vec_each(spec, &specs->list) {
        struct ring_size *ring = spec->attr.write_backward ? &sizes->backward : &sizes->forward;
        ring->largest_sample = MAX(ring->largest_sample, sampling_sample_size(&spec->attr));
        drains_samples |=
            !spec->attr.write_backward && !spec->is_trigger && !attr_is_dummy(&spec->attr);
    }
    if (!sizes->backward.largest_sample) {
        TRY(settle(&sizes->forward, 2, wanted, usual));
        /* A user may have raised -m for the sake of side-band records. */
        uint64_t size =
            MAX(side_band_size_beside(&sizes->forward), wanted ? sizes->forward.size / 4 : 0);
        if (!trace_setup_find(specs) && attr_is_dummy(&side_band_event_find(specs)->attr))
            sizes->side_band = (struct ring_size){size, SMALLEST_SIDE_BAND_SIZE};
        return 0;
    }

    /* A mirror gives up the room of two samples. */
    TRY(settle(&sizes->backward, 4, wanted,
               window ? window_size(specs, cpu_count, window) : usual));
    if (drains_samples)
        return settle(&sizes->forward, 2, wanted, usual);
    return settle(&sizes->forward, 2, 0, side_band_size_beside(&sizes->backward));
}

/* Each ring has a page for its head and tail. */
static uint64_t locked_size(const struct ring_size *ring)
{
    return ring->size ? ring->size + (uint64_t)getpagesize() : 0;
}

static bool may_be_locked(const struct ring_sizes *sizes, size_t cpu_count,
                          const struct policy *policy)
{
    uint64_t allowance =
        (uint64_t)(policy->ring_allowance_kb * 1024 * sysconf(_SC_NPROCESSORS_ONLN));
    uint64_t total = cpu_count * (locked_size(&sizes->forward) + locked_size(&sizes->backward) +
                                  locked_size(&sizes->side_band));

    return policy->has_ipc_lock || policy->paranoid < 0 || total <= allowance ||
           total - allowance <= policy->locked_memory_limit;
}

int ring_sizes_choose(struct ring_sizes *sizes, const struct event_specs *specs, size_t cpu_count,
                      uint64_t wanted, uint64_t window, const struct policy *policy)
{
    TRY(choose_freely(sizes, specs, cpu_count, wanted, window));
    while (!may_be_locked(sizes, cpu_count, policy) && ring_sizes_shrink(sizes))
        continue;
    return 0;
}

static bool halve(struct ring_size *ring)
{
    if (ring->size <= ring->smallest)
        return false;
    ring->size /= 2;
    return true;
}

bool ring_sizes_shrink(struct ring_sizes *sizes)
{
    /* Right names matter more than a large ring for samples, but not more than a usual one. */
    if (halve(&sizes->side_band))
        return true;
    if (sizes->side_band.size) {
        bool keeps_it = sizes->forward.size > SMALLEST_DEFAULT_SIZE && halve(&sizes->forward);
        sizes->side_band.size = keeps_it ? side_band_size_beside(&sizes->forward) : 0;
        sizes->was_shrunk |= keeps_it;
        return true;
    }
    sizes->was_shrunk = true;
    if (sizes->forward.size < sizes->backward.size && halve(&sizes->backward))
        return true;
    return halve(&sizes->forward) || halve(&sizes->backward);
}

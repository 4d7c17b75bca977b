#include "record/ring_sizes.h"

#include "base/clock.h"
#include "format/event.h"
#include "kernel/ring.h"
#include "record/sampling.h"
#include "record/trace/pt_setup.h"

#include <inttypes.h>

/* The kernel wakes the recorder when a ring is half full, so this leaves it 125 ms to respond. */
#define FILLS_PER_SECOND 4
#define SMALLEST_DEFAULT_SIZE (UINT64_C(512) << 10)
#define LARGEST_DEFAULT_SIZE (UINT64_C(32) << 20)
#define LARGEST_DEFAULT_TOTAL (UINT64_C(256) << 20)
#define LARGEST_WINDOW_TOTAL (UINT64_C(1) << 30)
#define WINDOW_HEADROOM 1.25

static uint64_t default_size(const struct event_specs *specs, size_t cpu_count)
{
    uint64_t wanted = sampling_bytes_per_second(specs) / FILLS_PER_SECOND;
    uint64_t limit = MIN(LARGEST_DEFAULT_SIZE, LARGEST_DEFAULT_TOTAL / cpu_count);
    /* A trace's areas count against the same limit on locked memory. */
    uint64_t size = pt_setup_find(specs) ? SMALLEST_DEFAULT_SIZE / 2 : SMALLEST_DEFAULT_SIZE;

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

int ring_sizes_choose(struct ring_sizes *sizes, const struct event_specs *specs, size_t cpu_count,
                      uint64_t wanted, uint64_t window)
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
    if (!sizes->backward.largest_sample)
        return settle(&sizes->forward, 2, wanted, usual);

    /* A mirror gives up the room of two samples. */
    TRY(settle(&sizes->backward, 4, wanted,
               window ? window_size(specs, cpu_count, window) : usual));
    if (drains_samples)
        return settle(&sizes->forward, 2, wanted, usual);
    return settle(&sizes->forward, 2, 0, MAX(SMALLEST_DEFAULT_SIZE, sizes->backward.size / 16));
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
    if (sizes->forward.size < sizes->backward.size && halve(&sizes->backward))
        return true;
    return halve(&sizes->forward) || halve(&sizes->backward);
}

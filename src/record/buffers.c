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

static int share_rings(const struct counters *counters, size_t event_count)
{
    for (size_t event = 1; event < event_count; event++) {
        for (size_t cpu = 0; cpu < counters->cpu_count; cpu++) {
            int fd = counters_at(counters, event, cpu)->fd;
            int owner = counters_first_fd(counters, cpu);
            int result = fd < 0 || fd == owner ? 0 : KERNEL_CALL(set_output, fd, owner);
            if (result < 0)
                return kernel_failure(result, "make events share a buffer");
        }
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
    return share_rings(counters, specs->list.count);
}

void buffers_release(struct buffers *buffers)
{
    unmap_all(buffers);
    free(buffers->rings);
    *buffers = (struct buffers){0};
}

static void tally_sample(struct tally *tally, uint64_t time)
{
    tally->first_time = tally->samples++ ? MIN(tally->first_time, time) : time;
    tally->last_time = MAX(tally->last_time, time);
}

static int note_mapping(struct build_ids *build_ids, const struct ring *ring,
                        struct ring_batch place)
{
    AUTO_FREE struct record *record = mem_alloc(place.end - place.start);
    if (!record)
        return -ENOMEM;
    ring_copy(ring, place, record);
    return build_ids_note_mapping(build_ids, record);
}

static int scan_batch(struct tally *tally, struct build_ids *build_ids, const struct ring *ring,
                      struct ring_batch batch, size_t time_offset)
{
    for (uint64_t position = batch.start; position < batch.end;) {
        const struct record *record = ring_word(ring, position);
        if (!ring_record_size(ring, (struct ring_batch){position, batch.end}))
            return failure(EPROTO, "the kernel's buffer holds a damaged record");

        if (record->type == PERF_RECORD_SAMPLE)
            tally_sample(tally, load_u64(ring_word(ring, position + time_offset)));
        else if (record->type == PERF_RECORD_LOST)
            tally->lost += ring_lost_at(ring, position);
        else if (record->type == PERF_RECORD_THROTTLE)
            tally->throttles++;
        else if (record->type == PERF_RECORD_MMAP2 &&
                 !(record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
            TRY(note_mapping(build_ids, ring,
                             (struct ring_batch){position, position + record->size}));
        position += record->size;
    }
    return 0;
}

int buffers_drain(struct buffers *buffers, struct writer *writer, struct build_ids *build_ids)
{
    static const struct record round_end = {RECORD_FINISHED_ROUND, 0, sizeof(round_end)};
    /* The samples of all events start alike. */
    size_t time_offset = writer->header->events.items[0]->layout.time;
    bool has_records = false;

    for (struct ring *ring = buffers->rings; ring < buffers->rings + buffers->count; ring++) {
        struct ring_batch batch = ring_peek(ring);
        if (batch.start == batch.end)
            continue;

        struct iovec spans[2];
        ring_spans(ring, batch, spans);
        TRY(scan_batch(&buffers->tally, build_ids, ring, batch, time_offset));
        TRY(writer_add_spans(writer, spans, COUNT_OF(spans)));
        ring_consume(ring, batch);
        has_records = true;
    }
    if (!has_records)
        return 0;
    TRY(writer_add(writer, &round_end, sizeof(round_end)));
    return writer_flush(writer);
}

bool buffers_may_have_filled(const struct buffers *buffers)
{
    for (const struct ring *ring = buffers->rings; ring < buffers->rings + buffers->count; ring++)
        if (ring_peek(ring).end + RECORD_MAX_SIZE >= ring->size)
            return true;
    return false;
}

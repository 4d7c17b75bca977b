#include "decode/coresight/frames.h"

#include <string.h>

enum {
    SYNC_ZEROS = 11,
    SYNC_END = 0x80,
};

bool etm_frames_start_with_barrier(const uint8_t *bytes, size_t size)
{
    static const uint8_t barrier[ETM_FRAME_SIZE] = {0xff, 0xff, 0xff, 0x7f, 0xff, 0xff, 0xff, 0x7f,
                                                    0xff, 0xff, 0xff, 0x7f, 0xff, 0xff, 0xff, 0x7f};

    return size >= sizeof(barrier) && memcmp(bytes, barrier, sizeof(barrier)) == 0;
}

/* The next run starts at `offset`. */
static int end_run(struct etm_run *run, size_t offset, etm_run_taker *take, void *context)
{
    if (run->size && run->trace_id && run->trace_id < ETM_TRACE_IDS)
        TRY(take(context, run));
    run->size = 0;
    run->offset = offset;
    return 0;
}

/*
 * An even byte is a new id if its lowest bit is set, and else data. The frame's last byte has a bit
 * for each: the data's real lowest bit, or whether the next byte still belongs to the old id.
 */
static int split_frame(const uint8_t *frame, struct etm_run *run, etm_run_taker *take,
                       void *context)
{
    size_t start = run->offset;

    for (unsigned i = 0; i < ETM_FRAME_SIZE; i += 2) {
        uint8_t bit = frame[ETM_FRAME_SIZE - 1] >> i / 2 & 1;
        bool has_odd_byte = i + 2 < ETM_FRAME_SIZE;

        if (!(frame[i] & 1)) {
            run->bytes[run->size++] = frame[i] | bit;
        } else if (frame[i] >> 1 != run->trace_id) {
            if (bit && has_odd_byte) {
                run->bytes[run->size++] = frame[i + 1];
                has_odd_byte = false;
            }
            TRY(end_run(run, start + i, take, context));
            run->trace_id = frame[i] >> 1;
        }
        if (has_odd_byte)
            run->bytes[run->size++] = frame[i + 1];
    }
    return end_run(run, start + ETM_FRAME_SIZE, take, context);
}

int etm_frames_split(const uint8_t *bytes, size_t size, etm_run_taker *take, void *context,
                     size_t *used)
{
    struct etm_run run = {0};

    for (*used = 0; size - *used >= ETM_FRAME_SIZE; *used += ETM_FRAME_SIZE) {
        if (etm_frames_start_with_barrier(bytes + *used, size - *used))
            return 0;
        TRY(split_frame(bytes + *used, &run, take, context));
    }
    *used = size;
    return 0;
}

size_t etm_find_sync(const uint8_t *bytes, size_t size, size_t from)
{
    static const uint8_t sync[SYNC_ZEROS + 1] = {[SYNC_ZEROS] = SYNC_END};
    const uint8_t *found =
        from < size ? memmem(bytes + from, size - from, sync, sizeof(sync)) : NULL;

    return found ? (size_t)(found - bytes) : size;
}

struct sync_counter {
    size_t syncs;
    size_t zeros[ETM_TRACE_IDS]; /* in a row */
};

static int count_syncs(void *context, const struct etm_run *run)
{
    struct sync_counter *counter = context;
    size_t *zeros = &counter->zeros[run->trace_id];

    for (size_t i = 0; i < run->size; i++) {
        counter->syncs += run->bytes[i] == SYNC_END && *zeros >= SYNC_ZEROS;
        *zeros = run->bytes[i] ? 0 : *zeros + 1;
    }
    return 0;
}

/* To take frames apart mends the A-Syncs that they cut, or spoils those of data that has none. */
bool etm_looks_unframed(const uint8_t *bytes, size_t size)
{
    struct sync_counter counter = {0};
    size_t syncs = 0;
    size_t used;

    if (etm_frames_split(bytes, size, count_syncs, &counter, &used) < 0 || used < size)
        return false;
    for (size_t at = 0; (at = etm_find_sync(bytes, size, at)) < size; at++)
        syncs++;
    return syncs > counter.syncs;
}

/* CoreSight's frames, in which a sink mixes the bytes of several trace units. */
#pragma once

#include "base/error.h"

enum {
    ETM_FRAME_SIZE = 16,
    ETM_TRACE_IDS = 0x70, /* 0 and the ids from here on carry no trace */
};

/* Bytes of one unit that lie side by side in a frame. */
struct etm_run {
    size_t offset; /* among the frames */
    uint8_t trace_id;
    uint8_t size;
    uint8_t bytes[ETM_FRAME_SIZE - 1];
};

typedef int etm_run_taker(void *context, const struct etm_run *run);

/*
 * Hands over the runs up to the end, or up to a barrier: the frame that the kernel puts where data
 * was overwritten. Yields how many bytes came before that.
 */
MUST_CHECK int etm_frames_split(const uint8_t *bytes, size_t size, etm_run_taker *take,
                                void *context, size_t *used);

bool etm_frames_start_with_barrier(const uint8_t *bytes, size_t size);

/* For data whose AUX record is not at hand: whether it reads better without frames. */
bool etm_looks_unframed(const uint8_t *bytes, size_t size);

/* The offset of the first A-Sync packet of ETMv4 or ETE at or after `from`, or else `size`. */
size_t etm_find_sync(const uint8_t *bytes, size_t size, size_t from);

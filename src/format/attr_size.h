/* An attr has grown over the years, and older kernels and tools refuse one larger than theirs. */
#pragma once

#include "base/compiler.h"

#include <linux/perf_event.h>

/* The smallest published size that holds every field in use. */
static inline uint32_t attr_smallest_size(const struct perf_event_attr *attr)
{
    uint32_t size = sizeof(*attr);

    while (size > PERF_ATTR_SIZE_VER0 && !load_u64((const char *)attr + size - sizeof(uint64_t)))
        size -= sizeof(uint64_t);
    /* Only version 3 added more than one word. */
    return size > PERF_ATTR_SIZE_VER2 ? MAX(size, PERF_ATTR_SIZE_VER3) : size;
}

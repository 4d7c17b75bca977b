/* Source files, each read once and cut into lines. */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "base/vec.h"

/* One that cannot be read has no lines. */
struct source_file {
    struct text contents;
    VEC(char *) lines; /* without their ends, be they LF or CRLF */
    uint64_t modified; /* by CLOCK_REALTIME */
    int error;         /* the errno that says why it cannot be read, or 0 */
};

/* A zeroed one is empty. */
struct source_cache {
    struct map files; /* by the hash of the path */
};

void source_cache_release(struct source_cache *cache);

/* Fails only for want of memory. */
MUST_CHECK int source_cache_get(struct source_cache *cache, const char *path,
                                const struct source_file **file);

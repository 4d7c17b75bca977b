/* Bump allocation for objects that are released together. A zeroed arena is empty. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
};

/* Memory is zeroed and aligned to 8 bytes. Each returns NULL with the failure message set. */
MUST_CHECK void *arena_alloc(struct arena *arena, size_t size);
MUST_CHECK void *arena_array(struct arena *arena, size_t count, size_t size);
MUST_CHECK void *arena_copy(struct arena *arena, const void *bytes, size_t size);
MUST_CHECK char *arena_strdup(struct arena *arena, const char *string);
MUST_CHECK char *arena_strndup(struct arena *arena, const char *string, size_t max_length);

#define arena_new(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

void arena_release(struct arena *arena);

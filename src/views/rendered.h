/* Pieces of text that are rendered once and copied from then on, found by a dense id. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

/* A short piece is copied as a block of this size, which beats a call of memcpy. */
enum {
    RENDERED_BLOCK = 64
};

struct rendered {
    uint64_t start : 40;
    uint64_t size : 24; /* 0 until it is rendered */
    uint64_t variant;   /* the caller's note of what it was rendered for */
};

/* A zeroed one is empty. */
struct rendered_cache {
    VEC(struct rendered) pieces;
    struct text text;
};

void rendered_cache_release(struct rendered_cache *cache);
MUST_CHECK int rendered_cache_extend(struct rendered_cache *cache, uint32_t id);

/* The piece is valid until the next call. */
MUST_CHECK static inline int rendered_find(struct rendered_cache *cache, uint32_t id,
                                           struct rendered **piece)
{
    if (UNLIKELY(id >= cache->pieces.count))
        TRY(rendered_cache_extend(cache, id));
    *piece = &cache->pieces.items[id];
    return 0;
}

/* Makes the cache's text from `start` on the piece's contents. */
MUST_CHECK int rendered_finish(struct rendered_cache *cache, struct rendered *piece, size_t start);

/* First the piece, and in a later call, with `contents`, its text. */
static inline void rendered_prefetch(const struct rendered_cache *cache, uint32_t id, bool contents)
{
    if (id >= cache->pieces.count)
        return;

    const struct rendered *piece = &cache->pieces.items[id];
    if (!contents) {
        prefetch(piece);
        return;
    }
    /* A loop over its lines would often be mispredicted. */
    uintptr_t start = (uintptr_t)cache->text.bytes + piece->start;
    prefetch((const void *)start);
    prefetch((const void *)(start + piece->size / 2));
    prefetch((const void *)(start + piece->size));
}

/* Returns where the copy is, or NULL if the output has failed. */
static inline char *rendered_copy(const struct rendered_cache *cache, const struct rendered *piece,
                                  struct text *output)
{
    const char *from = cache->text.bytes + piece->start;
    size_t size = piece->size;
    char *to = text_reserve(output, size + RENDERED_BLOCK);

    if (UNLIKELY(!to))
        return NULL;
    if (size <= RENDERED_BLOCK)
        memcpy(to, from, RENDERED_BLOCK);
    else
        memcpy(to, from, size);
    text_advance(output, to + size);
    return to;
}

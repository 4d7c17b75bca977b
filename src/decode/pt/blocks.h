/* Code as a graph of straight blocks, each decoded once. One thread uses a cache. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "decode/pt/instruction.h"

/* The code that a thread sees at one time. */
struct code_context {
    uint64_t id;      /* the provider's own */
    uint64_t tags[2]; /* for user and kernel addresses; the same tag promises the same code */
};

struct code_provider {
    /* Copies up to `size` bytes. Returns how many, 0 if there is no code there, or a failure. */
    int (*read)(const struct code_provider *provider, uint64_t context_id, uint64_t address,
                uint8_t *bytes, size_t size);

    /*
     * Yields whose code runs at `tsc`, which is 0 in a trace without time. `missing` is 0, or an
     * address that the last answer lacked, as happens when the time is stale.
     */
    int (*find_context)(const struct code_provider *provider, uint64_t tsc, uint64_t missing,
                        struct code_context *context);

    /* Whether the context is too old for `tsc`. NULL if code never changes in place. */
    bool (*was_patched)(const struct code_provider *provider, uint64_t context_id, uint64_t tsc);

    uint64_t kernel_start;
};

/* Instructions up to and including the first that transfers control, or up to a limit. */
struct block {
    uint64_t start;
    uint64_t tag;            /* the context's and the mode */
    uint64_t last;           /* the address of the last instruction */
    uint64_t target;         /* of a direct branch */
    struct block *follow[2]; /* not taken and taken, once known; or where a TIP last led */
    uint16_t flags;
    uint8_t transfer;
    uint8_t count;
    uint8_t last_length;
    uint8_t lengths[];
};

/* A zeroed one is empty. */
struct block_cache {
    struct map by_start;
    struct arena blocks;

    struct path_table *paths;
    size_t path_count;
    struct arena path_branches; /* events point into it, so it lasts as long as the cache */
};

/* Where blocks are to come from. */
struct code_view {
    struct block_cache *cache;
    const struct code_provider *provider;
    struct code_context context;
    uint8_t mode;
};

void block_cache_release(struct block_cache *cache);

/* Empties a cache that has grown large. No block of it may be in use. */
void block_cache_trim(struct block_cache *cache);

static inline uint64_t code_tag(const struct code_view *code, uint64_t address)
{
    return code->context.tags[address >= code->provider->kernel_start] << 7 | code->mode;
}

/* NULL unless it has been decoded before. */
struct block *block_cached(const struct code_view *code, uint64_t address);

/* Yields NULL if there is no instruction at the address. */
MUST_CHECK int block_find(const struct code_view *code, uint64_t address, struct block **block);

static inline uint64_t block_end(const struct block *block)
{
    return block->last + block->last_length;
}

#include "decode/pt/blocks.h"

#include "base/hash.h"

enum {
    MAX_INSTRUCTIONS = 64,
    READ_SIZE = 256,
    FIRST_CAPACITY = 1 << 10,
    TRIM_COUNT = 1 << 20,
};

struct block_slot {
    uint64_t hash;
    struct block *block; /* NULL in a free slot */
};

static void forget_blocks(struct block_cache *cache)
{
    free(TAKE(cache->slots));
    free(TAKE(cache->paths));
    arena_release(&cache->blocks);
    cache->capacity = cache->count = 0;
}

void block_cache_release(struct block_cache *cache)
{
    forget_blocks(cache);
    arena_release(&cache->path_branches);
}

void block_cache_trim(struct block_cache *cache)
{
    if (cache->count > TRIM_COUNT)
        forget_blocks(cache);
}

static void insert(struct block_cache *cache, struct block_slot slot)
{
    size_t index = slot.hash;

    while (cache->slots[index & (cache->capacity - 1)].block)
        index++;
    cache->slots[index & (cache->capacity - 1)] = slot;
    cache->count++;
}

static int grow(struct block_cache *cache)
{
    struct block_cache grown = {.capacity = MAX(2 * cache->capacity, FIRST_CAPACITY)};
    grown.slots = TRY_MEMORY(mem_zeroed(grown.capacity, sizeof(*grown.slots)));

    for (size_t i = 0; i < cache->capacity; i++)
        if (cache->slots[i].block)
            insert(&grown, cache->slots[i]);
    free(cache->slots);
    cache->slots = grown.slots;
    cache->capacity = grown.capacity;
    return 0;
}

static int decode_block(const struct code_view *code, uint64_t start, struct block **block)
{
    uint8_t bytes[READ_SIZE];
    uint8_t lengths[MAX_INSTRUCTIONS];
    struct instruction last = {0};
    struct instruction next;
    size_t used = 0;
    size_t count = 0;

    int size = code->provider->read(code->provider, code->context.id, start, bytes, sizeof(bytes));
    TRY(size);
    while (last.transfer == TRANSFER_NONE && count < MAX_INSTRUCTIONS &&
           instruction_decode(bytes + used, (size_t)size - used, start + used, code->mode, &next)) {
        last = next;
        lengths[count++] = last.length;
        used += last.length;
    }
    *block = NULL;
    if (!count)
        return 0;

    *block = TRY_MEMORY(arena_alloc(&code->cache->blocks, sizeof(**block) + count));
    **block = (struct block){.start = start,
                             .tag = code_tag(code, start),
                             .last = start + used - last.length,
                             .target = last.target,
                             .flags = last.flags,
                             .transfer = last.transfer,
                             .count = (uint8_t)count,
                             .last_length = last.length};
    memcpy((*block)->lengths, lengths, count);
    return 0;
}

static uint64_t hash_of(uint64_t tag, uint64_t address)
{
    return hash_mix(tag << 32, address);
}

struct block *block_cached(const struct code_view *code, uint64_t address)
{
    const struct block_cache *cache = code->cache;
    uint64_t tag = code_tag(code, address);
    uint64_t hash = hash_of(tag, address);

    for (size_t index = hash; cache->capacity; index++) {
        const struct block_slot *slot = &cache->slots[index & (cache->capacity - 1)];
        struct block *block = slot->block;
        if (!block || (slot->hash == hash && block->start == address && block->tag == tag))
            return block;
    }
    return NULL;
}

int block_find(const struct code_view *code, uint64_t address, struct block **block)
{
    struct block_cache *cache = code->cache;

    if ((*block = block_cached(code, address)))
        return 0;
    if (cache->count >= cache->capacity / 2)
        TRY(grow(cache));
    TRY(decode_block(code, address, block));
    if (*block)
        insert(cache, (struct block_slot){hash_of((*block)->tag, address), *block});
    return 0;
}

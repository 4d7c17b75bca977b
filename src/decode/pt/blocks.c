#include "decode/pt/blocks.h"

enum {
    MAX_INSTRUCTIONS = 64,
    READ_SIZE = 256,
    TRIM_COUNT = 1 << 20,
};

static void forget_blocks(struct block_cache *cache)
{
    map_release(&cache->by_start);
    free(TAKE(cache->paths));
    arena_release(&cache->blocks);
}

void block_cache_release(struct block_cache *cache)
{
    forget_blocks(cache);
    arena_release(&cache->path_branches);
}

void block_cache_trim(struct block_cache *cache)
{
    if (cache->by_start.count > TRIM_COUNT)
        forget_blocks(cache);
}

/* If two blocks ever share a key, the later replaces the earlier. */
static uint64_t key_of(uint64_t tag, uint64_t address)
{
    return hash_u64(tag) ^ address;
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
    return map_put_pointer(&code->cache->by_start, key_of((*block)->tag, start), *block);
}

struct block *block_cached(const struct code_view *code, uint64_t address)
{
    uint64_t tag = code_tag(code, address);
    struct block *block = map_get_pointer(&code->cache->by_start, key_of(tag, address));

    return block && block->start == address && block->tag == tag ? block : NULL;
}

int block_find(const struct code_view *code, uint64_t address, struct block **block)
{
    return (*block = block_cached(code, address)) ? 0 : decode_block(code, address, block);
}

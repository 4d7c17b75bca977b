#include "views/rendered.h"

enum {
    MAX_PIECE_SIZE = (1 << 24) - 1
};

void rendered_cache_release(struct rendered_cache *cache)
{
    vec_release(&cache->pieces);
    text_release(&cache->text);
}

int rendered_cache_extend(struct rendered_cache *cache, uint32_t id)
{
    size_t added = (size_t)id + 1 - cache->pieces.count;

    TRY(vec_reserve(&cache->pieces, added));
    memset(cache->pieces.items + cache->pieces.count, 0, added * sizeof(struct rendered));
    cache->pieces.count += added;
    return 0;
}

int rendered_finish(struct rendered_cache *cache, struct rendered *piece, size_t start)
{
    /* The last block of a copy reads beyond the piece. */
    char *slack = text_reserve(&cache->text, RENDERED_BLOCK);
    if (!slack || cache->text.failed)
        return out_of_memory();
    memset(slack, 0, RENDERED_BLOCK);

    if (cache->text.size - start > MAX_PIECE_SIZE)
        return failure(E2BIG, "the names at one address are longer than the limit of 16 MiB");
    piece->start = start;
    piece->size = cache->text.size - start;
    return 0;
}

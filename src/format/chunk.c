#include "format/chunk.h"

#include <sys/mman.h>

int chunk_map(int fd, uint64_t offset, size_t size, struct chunk **spent_list, struct chunk **chunk)
{
    AUTO_FREE struct chunk *mapped = mem_new(struct chunk);
    if (!mapped)
        return -ENOMEM;

    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, (off_t)offset);
    if (bytes == MAP_FAILED)
        return failure_errno("cannot map it");
    *mapped = (struct chunk){bytes, size, .is_mapped = true, .holders = 1, spent_list};
    *chunk = TAKE(mapped);
    return 0;
}

int chunk_allocate(size_t size, struct chunk **spent_list, struct chunk **chunk)
{
    struct chunk *allocated = mem_alloc(sizeof(*allocated) + size);
    if (!allocated)
        return -ENOMEM;
    *allocated = (struct chunk){(uint8_t *)(allocated + 1), size, .holders = 1, spent_list};
    *chunk = allocated;
    return 0;
}

void chunk_enlist(struct chunk *chunk, uint64_t offset, struct chunk **live_list)
{
    chunk->offset = offset;
    chunk->live_link = live_list;
    chunk->next_live = *live_list;
    if (chunk->next_live)
        chunk->next_live->live_link = &chunk->next_live;
    *live_list = chunk;
}

bool chunks_locate(const struct chunk *live_list, const void *byte, uint64_t *offset)
{
    for (const struct chunk *chunk = live_list; chunk; chunk = chunk->next_live) {
        uintptr_t distance = (uintptr_t)byte - (uintptr_t)chunk->bytes;
        if (distance < chunk->size) {
            *offset = chunk->offset + distance;
            return true;
        }
    }
    return false;
}

void chunk_drop(struct chunk *chunk)
{
    if (chunk && --chunk->holders == 0) {
        chunk->next_spent = *chunk->spent_list;
        *chunk->spent_list = chunk;
    }
}

void chunk_page_out(struct chunk *chunk)
{
    if (chunk->is_mapped)
        madvise(chunk->bytes, chunk->size, MADV_DONTNEED);
}

void chunks_free(struct chunk **spent_list)
{
    for (struct chunk *chunk; (chunk = *spent_list);) {
        *spent_list = chunk->next_spent;
        if (chunk->live_link && (*chunk->live_link = chunk->next_live))
            chunk->next_live->live_link = chunk->live_link;
        if (chunk->is_mapped)
            munmap(chunk->bytes, chunk->size);
        free(chunk);
    }
}

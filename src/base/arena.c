#include "base/arena.h"

enum {
    ALIGNMENT = 8,
    FIRST_BLOCK_SIZE = 1 << 8, /* each of 100,000 binaries can have an arena */
};

struct arena_block {
    struct arena_block *previous;
    uint64_t size;
    char bytes[];
};

static int add_block(struct arena *arena, size_t needed)
{
    size_t doubled = arena->blocks ? arena->blocks->size * 2 : FIRST_BLOCK_SIZE;
    bool is_large = doubled >= HUGE_PAGE_SIZE / 2;
    size_t size = MAX(needed, is_large ? HUGE_PAGE_SIZE - sizeof(struct arena_block) : doubled);
    struct arena_block *block =
        TRY_MEMORY((is_large ? mem_aligned : mem_zeroed)(1, sizeof(*block) + size));

    block->previous = arena->blocks;
    block->size = size;
    *arena = (struct arena){.blocks = block, .next = block->bytes, .left = size};
    return 0;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (UNLIKELY(size > SIZE_MAX / 2)) {
        failure_set_message("out of memory");
        return NULL;
    }
    size = align_up(MAX(size, 1), ALIGNMENT);
    if (UNLIKELY(size > arena->left) && add_block(arena, size) < 0)
        return NULL;

    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    size_t total;
    return arena_alloc(arena, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *string)
{
    return arena_copy(arena, string, strlen(string) + 1);
}

char *arena_strndup(struct arena *arena, const char *string, size_t max_length)
{
    size_t length = strnlen(string, max_length);
    char *copy = arena_alloc(arena, length + 1);
    return copy ? memcpy(copy, string, length) : NULL;
}

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct arena){0};
}

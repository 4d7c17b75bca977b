#include "format/chunk.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    MOST_SPARE_WINDOWS = 4
};

static void window_free(struct chunk *window)
{
    if (window->is_swapped)
        madvise(window->bytes, window->size, MADV_REMOVE);
    munmap(window->bytes, window->size);
    free(window);
}

void window_pool_release(struct window_pool *pool)
{
    for (struct chunk *window; (window = pool->spare);) {
        pool->spare = window->next_spent;
        window_free(window);
    }
    if (pool->swap_size)
        close(pool->swap_fd);
    *pool = (struct window_pool){0};
}

int chunk_allocate_window(struct window_pool *pool, size_t size, struct chunk **spent_list,
                          struct chunk **chunk)
{
    AUTO_FREE struct chunk *window = size == WINDOW_SIZE ? pool->spare : NULL;

    if (window) {
        pool->spare = window->next_spent;
        pool->spare_count--;
    } else {
        window = TRY_MEMORY(mem_new(struct chunk));
        window->bytes =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (window->bytes == MAP_FAILED)
            return out_of_memory();
        if (size >= HUGE_PAGE_SIZE)
            madvise(window->bytes, size, MADV_HUGEPAGE);
    }
    *window = (struct chunk){window->bytes, size, pool, .holders = 1, spent_list};
    *chunk = TAKE(window);
    return 0;
}

static void give_back(struct chunk *window)
{
    struct window_pool *pool = window->pool;

    if (window->size != WINDOW_SIZE || window->is_swapped ||
        pool->spare_count == MOST_SPARE_WINDOWS) {
        window_free(window);
        return;
    }
    window->next_spent = pool->spare;
    pool->spare = window;
    pool->spare_count++;
}

int chunk_allocate(size_t size, struct chunk **spent_list, struct chunk **chunk)
{
    struct chunk *allocated = TRY_MEMORY(mem_alloc(sizeof(*allocated) + size));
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

int open_temporary_file(void)
{
    const char *folder = secure_getenv("TMPDIR") ?: P_tmpdir;
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

    return fd < 0 ? failure_errno("cannot make a temporary copy in %s", folder) : fd;
}

/* A write past 'ulimit -f' would raise a signal. */
static bool may_grow_to(uint64_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size <= limit.rlim_cur;
}

/* Puts a mapping of the same bytes, in a file that nobody else has, in the window's place. */
static bool swap_out(struct chunk *window)
{
    struct window_pool *pool = window->pool;
    uint64_t offset = pool->swap_size;
    uint64_t end = align_up(offset + window->size, (uint64_t)getpagesize());

    if (!may_grow_to(end) || (!offset && (pool->swap_fd = open_temporary_file()) < 0))
        return false;
    pool->swap_size = end;
    return pwrite(pool->swap_fd, window->bytes, window->size, (off_t)offset) ==
               (ssize_t)window->size &&
           mmap(window->bytes, window->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                pool->swap_fd, (off_t)offset) != MAP_FAILED;
}

void chunk_page_out(struct chunk *chunk)
{
    if (chunk->is_swapped) {
        madvise(chunk->bytes, chunk->size, MADV_DONTNEED);
    } else if (chunk->pool && !chunk->pool->cannot_swap) {
        chunk->is_swapped = swap_out(chunk);
        chunk->pool->cannot_swap = !chunk->is_swapped;
    }
}

void chunks_free(struct chunk **spent_list)
{
    for (struct chunk *chunk; (chunk = *spent_list);) {
        *spent_list = chunk->next_spent;
        if (chunk->live_link && (*chunk->live_link = chunk->next_live))
            chunk->next_live->live_link = chunk->live_link;
        if (chunk->pool)
            give_back(chunk);
        else
            free(chunk);
    }
}

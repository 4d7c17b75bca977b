/*
 * A piece of the input in memory: a window of a file, or a buffer. Records are views into
 * chunks. A chunk that nobody holds any more is not freed but put on a list of spent ones, since
 * workers may still be reading it. Only the reading thread holds and drops chunks.
 *
 * A window is a copy, since a mapping of the file would raise SIGBUS if that shrank.
 */
#pragma once

#include "base/memory.h"

enum {
    WINDOW_SIZE = 2 << 20
};

/* What the windows of one reader share. A zeroed one is empty. */
struct window_pool {
    struct chunk *spare; /* fresh pages would cost more than the reading */
    unsigned spare_count;
    int swap_fd; /* a temporary file for those that are paged out, if `swap_size` is not 0 */
    uint64_t swap_size;
    bool cannot_swap;
};

void window_pool_release(struct window_pool *pool);

struct chunk {
    uint8_t *bytes;
    size_t size;
    struct window_pool *pool; /* NULL for a buffer */
    bool is_swapped;
    unsigned holders;
    struct chunk **spent_list;
    struct chunk *next_spent;

    uint64_t offset; /* of `bytes`, in the source */
    struct chunk *next_live;
    struct chunk **live_link; /* what points to this one; NULL if it is on no list */
};

/* Both start with one holder. */
MUST_CHECK int chunk_allocate_window(struct window_pool *pool, size_t size,
                                     struct chunk **spent_list, struct chunk **chunk);
MUST_CHECK int chunk_allocate(size_t size, struct chunk **spent_list, struct chunk **chunk);

/* Puts a chunk on a list until it is freed, so that a message can say where a record lay. */
void chunk_enlist(struct chunk *chunk, uint64_t offset, struct chunk **live_list);
bool chunks_locate(const struct chunk *live_list, const void *byte, uint64_t *offset);

static inline struct chunk *chunk_hold(struct chunk *chunk)
{
    chunk->holders++;
    return chunk;
}

/* `chunk` may be NULL. */
void chunk_drop(struct chunk *chunk);

/* Gives the pages of a window back until they are next read, if it can. Others may be reading. */
void chunk_page_out(struct chunk *chunk);

/* Frees a list of spent chunks and empties it. */
void chunks_free(struct chunk **spent_list);

/* Returns a descriptor of an empty file without a name. */
MUST_CHECK int open_temporary_file(void);

/* One asker's answers from the machine, each kept for as long as it holds. */
#pragma once

#include "machine/machine.h"

/* Tids are dealt out in turn, so they seldom meet in a slot. */
enum {
    THREAD_CACHE_SLOTS = 1 << 14
};

struct cached_thread {
    uint64_t ids;
    uint64_t since;
    uint64_t epochs;
    struct thread_state state;
    struct cached_thread *next_outdated;
};

struct thread_cache {
    struct machine *machine;
    struct cached_thread **slots;
    struct cached_thread *outdated; /* the owner frees these, once nothing points to their states */
};

MUST_CHECK int thread_cache_init(struct thread_cache *cache, struct machine *machine);

/* Frees all answers, and can be used again. */
void thread_cache_clear(struct thread_cache *cache);
void thread_cache_release(struct thread_cache *cache);
void cached_threads_free(struct cached_thread **list);

/* A pid and a tid, as records store them. */
static inline uint64_t thread_ids(int32_t pid, int32_t tid)
{
    /* Going through memory would make the load wait for both stores. */
    const union {
        int32_t pair[2];
        uint64_t ids;
    } both = {{pid, tid}};

    return both.ids;
}

static inline uint64_t sample_thread_ids(const struct event *event, const struct record *record)
{
    return LIKELY(event->layout.tid && record->size >= event->layout.fixed_size)
               ? load_u64((const uint8_t *)record + event->layout.tid)
               : thread_ids(-1, -1);
}

static inline struct cached_thread **thread_cache_slot(const struct thread_cache *cache,
                                                       uint64_t ids)
{
    int32_t pair[2];

    memcpy(pair, &ids, sizeof(pair));
    return &cache->slots[(uint32_t)pair[1] % THREAD_CACHE_SLOTS];
}

MUST_CHECK int thread_cache_ask(struct thread_cache *cache, uint64_t ids, uint64_t epoch,
                                const struct thread_state **state);

MUST_CHECK static inline int thread_cache_find(struct thread_cache *cache, uint64_t ids,
                                               uint64_t epoch, const struct thread_state **state)
{
    const struct cached_thread *known = *thread_cache_slot(cache, ids);

    if (UNLIKELY(!known || known->ids != ids || epoch - known->since >= known->epochs))
        return thread_cache_ask(cache, ids, epoch, state);
    *state = &known->state;
    return 0;
}

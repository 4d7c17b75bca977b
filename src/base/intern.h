/*
 * Keeps one entry for each distinct key, at a fixed address and with a dense 32-bit id.
 *
 * An entry is a struct of the caller's whose last member is the key. What comes before the key
 * starts zeroed, and a NUL follows it, so a table with key offset 0 is a pool of C strings.
 * Any thread may call these at any time, and finding an entry takes no lock. Ids follow the order
 * of arrival, so output must never depend on the ids of a table that workers share.
 */
#pragma once

#include "base/arena.h"

#include <pthread.h>
#include <stdatomic.h>

struct intern_table {
    _Atomic(struct intern_index *) index;
    size_t key_offset;
    char separate_cache_line[48];
    pthread_mutex_t lock;
    _Atomic uint32_t count;
    struct arena entries;
};

struct intern_prefix {
    uint32_t id;
    uint32_t key_size;
};

void intern_init(struct intern_table *table, size_t key_offset);
void intern_release(struct intern_table *table);

/* Keys compare as bytes, so they have no padding. Returns NULL with the failure message set. */
MUST_CHECK void *intern(struct intern_table *table, const void *key, size_t key_size);

/* Returns NULL if the key is absent. */
void *intern_find(const struct intern_table *table, const void *key, size_t key_size);

void *intern_at(const struct intern_table *table, uint32_t id);

MUST_CHECK static inline const char *intern_string(struct intern_table *table, const char *string)
{
    return intern(table, string, strlen(string));
}

static inline uint32_t intern_count(const struct intern_table *table)
{
    return atomic_load_explicit(&table->count, memory_order_acquire);
}

static inline uint32_t intern_id(const void *entry)
{
    return ((const struct intern_prefix *)entry)[-1].id;
}

static inline uint32_t intern_key_size(const void *entry)
{
    return ((const struct intern_prefix *)entry)[-1].key_size;
}

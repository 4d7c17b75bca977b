#include "base/intern.h"

#include "base/hash.h"

enum {
    FIRST_CAPACITY = 64,
    MAX_CAPACITY = 1 << 30,
};

/* An outgrown index lives as long as the table, since a reader may still be in it. */
struct intern_index {
    struct intern_index *outgrown;
    uint32_t capacity; /* of `entries`; there are twice as many slots */
    void **entries;
    _Atomic uint64_t slots[]; /* hash << 32 | (id + 1), or 0 when free */
};

void intern_init(struct intern_table *table, size_t key_offset)
{
    /* Insertions are short, so a brief spin is cheaper than a sleep. */
    *table = (struct intern_table){.key_offset = key_offset,
                                   .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
}

void intern_release(struct intern_table *table)
{
    for (struct intern_index *index = table->index, *outgrown; index; index = outgrown) {
        outgrown = index->outgrown;
        free(index);
    }
    arena_release(&table->entries);
    intern_init(table, table->key_offset);
}

static inline void *find(const struct intern_table *table, uint32_t hash, const void *key,
                         size_t key_size)
{
    const struct intern_index *index = atomic_load_explicit(&table->index, memory_order_acquire);
    if (!index)
        return NULL;

    uint32_t mask = index->capacity * 2 - 1;
    for (uint32_t position = hash & mask;; position = (position + 1) & mask) {
        uint64_t slot = atomic_load_explicit(&index->slots[position], memory_order_acquire);
        if (!slot)
            return NULL;
        if (slot >> 32 != hash)
            continue;

        char *entry = index->entries[(uint32_t)slot - 1];
        if (intern_key_size(entry) == key_size &&
            memcmp(entry + table->key_offset, key, key_size) == 0)
            return entry;
    }
}

static void publish(struct intern_index *index, uint64_t slot)
{
    uint32_t mask = index->capacity * 2 - 1;
    uint32_t position = (uint32_t)(slot >> 32) & mask;

    while (atomic_load_explicit(&index->slots[position], memory_order_relaxed))
        position = (position + 1) & mask;
    atomic_store_explicit(&index->slots[position], slot, memory_order_release);
}

static struct intern_index *grow(struct intern_table *table)
{
    struct intern_index *old = table->index;
    if (old && old->capacity == MAX_CAPACITY) {
        failure_set_message("more than %d distinct items", MAX_CAPACITY);
        return NULL;
    }
    size_t capacity = old ? old->capacity * 2 : FIRST_CAPACITY;
    struct intern_index *index =
        mem_zeroed(1, sizeof(*index) + capacity * (2 * sizeof(uint64_t) + sizeof(void *)));
    if (!index)
        return NULL;

    index->outgrown = old;
    index->capacity = (uint32_t)capacity;
    index->entries = (void *)&index->slots[capacity * 2];
    if (old) {
        memcpy(index->entries, old->entries, old->capacity * sizeof(void *));
        for (size_t position = 0; position < capacity; position++) {
            uint64_t slot = atomic_load_explicit(&old->slots[position], memory_order_relaxed);
            if (slot)
                publish(index, slot);
        }
    }
    atomic_store_explicit(&table->index, index, memory_order_release);
    return index;
}

static void *add(struct intern_table *table, uint32_t hash, const void *key, size_t key_size)
{
    uint32_t id = table->count;
    struct intern_index *index = table->index;
    if ((!index || id == index->capacity) && !(index = grow(table)))
        return NULL;

    struct intern_prefix *prefix =
        arena_alloc(&table->entries, sizeof(*prefix) + table->key_offset + key_size + 1);
    if (!prefix)
        return NULL;

    char *entry = (char *)(prefix + 1);
    *prefix = (struct intern_prefix){.id = id, .key_size = (uint32_t)key_size};
    memcpy(entry + table->key_offset, key, key_size);
    index->entries[id] = entry;
    publish(index, (uint64_t)hash << 32 | (id + 1));
    atomic_store_explicit(&table->count, id + 1, memory_order_release);
    return entry;
}

void *intern(struct intern_table *table, const void *key, size_t key_size)
{
    uint32_t hash = (uint32_t)hash_bytes(key, key_size);
    void *entry = find(table, hash, key, key_size);
    if (LIKELY(entry))
        return entry;

    pthread_mutex_lock(&table->lock);
    entry = find(table, hash, key, key_size);
    if (!entry)
        entry = add(table, hash, key, key_size);
    pthread_mutex_unlock(&table->lock);
    return entry;
}

void *intern_find(const struct intern_table *table, const void *key, size_t key_size)
{
    return find(table, (uint32_t)hash_bytes(key, key_size), key, key_size);
}

void *intern_at(const struct intern_table *table, uint32_t id)
{
    return atomic_load_explicit(&table->index, memory_order_acquire)->entries[id];
}

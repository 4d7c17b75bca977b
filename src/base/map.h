/* A hash map from any 64-bit key to a non-zero 64-bit value or pointer. A zeroed one is empty. */
#pragma once

#include "base/hash.h"
#include "base/memory.h"

struct map_slot {
    uint64_t key;
    uint64_t value; /* 0 in a free slot */
};

struct map {
    struct map_slot *slots;
    size_t capacity; /* a power of two */
    size_t count;
};

/* The slot that holds `key`, or the free one where it belongs. The map has slots. */
static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t index = hash_u64(key) & mask;

    while (map->slots[index].value && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

/* Returns 0 if the key is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return LIKELY(map->slots) ? map_probe(map, key)->value : 0;
}

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)(uintptr_t)map_get(map, key);
}

/* Adds or replaces. */
MUST_CHECK int map_put(struct map *map, uint64_t key, uint64_t value);

MUST_CHECK static inline int map_put_pointer(struct map *map, uint64_t key, const void *value)
{
    return map_put(map, key, (uintptr_t)value);
}

void map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map); /* keeps its room */
void map_release(struct map *map);

/* Declares `slot` as a pointer to each used slot in turn, in no particular order. */
#define map_each(slot, map)                                                                     \
    for (struct map_slot *slot = (map)->slots; (size_t)(slot - (map)->slots) < (map)->capacity; \
         slot++)                                                                                \
        if (slot->value)

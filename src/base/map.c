#include "base/map.h"

enum {
    FIRST_CAPACITY = 16
};

static int grow(struct map *map)
{
    struct map grown = {.capacity = MAX(map->capacity * 2, FIRST_CAPACITY), .count = map->count};
    grown.slots = TRY_MEMORY(mem_zeroed(grown.capacity, sizeof(*grown.slots)));

    map_each(slot, map)
        *map_probe(&grown, slot->key) = *slot;
    free(map->slots);
    *map = grown;
    return 0;
}

int map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (map->count >= map->capacity / 2)
        TRY(grow(map));

    struct map_slot *slot = map_probe(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
    return 0;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;

    /* Later members of the cluster move back, so that probing needs no tombstones. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(map_probe(map, key) - map->slots);
    for (size_t index = (hole + 1) & mask; map->slots[index].value; index = (index + 1) & mask) {
        size_t home = hash_u64(map->slots[index].key) & mask;
        if (((index - home) & mask) >= ((index - hole) & mask)) {
            map->slots[hole] = map->slots[index];
            hole = index;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

void map_clear(struct map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof(*map->slots));
    map->count = 0;
}

void map_release(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

#include "profile/tally.h"

#include "base/hash.h"
#include "base/pool.h"

enum {
    FIRST_CAPACITY = 1 << 10
};

struct tally_slot {
    uint64_t hash;
    struct tally *tally; /* NULL in a free slot */
};

void tally_table_release(struct tally_table *table)
{
    vec_release(&table->tallies);
    free(TAKE(table->slots));
    arena_release(&table->copies);
}

static inline uint64_t hash_of(const struct tally *tally)
{
    const struct tally_key *key = &tally->key;
    uint64_t hash = hash_mix(hash_u64((uintptr_t)key->thread),
                             (uint64_t)key->cpu << 48 | (uint64_t)key->event << 32 | key->location);

    if (key->word_count)
        hash = hash_mix(hash, hash_bytes(tally->words, key->word_count * sizeof(uint32_t)));
    return hash;
}

/* From `slot` on, the first that is free or has the hash. */
static struct tally_slot *probe(const struct tally_table *table, size_t slot, uint64_t hash)
{
    size_t mask = table->capacity - 1;

    while (table->slots[slot & mask].hash != hash && table->slots[slot & mask].tally)
        slot++;
    return &table->slots[slot & mask];
}

static int make_room(struct tally_table *table, size_t extra)
{
    size_t needed = table->tallies.count + extra;
    struct tally_table grown = {.capacity = MAX(table->capacity, FIRST_CAPACITY)};

    TRY(vec_reserve(&table->tallies, extra));
    if (LIKELY(needed <= table->capacity / 2))
        return 0;
    while (needed > grown.capacity / 2)
        grown.capacity *= 2;
    if (!(grown.slots = mem_aligned(grown.capacity, sizeof(*grown.slots))))
        return -ENOMEM;

    for (size_t i = 0; i < table->capacity; i++) {
        struct tally_slot old = table->slots[i];
        size_t slot = old.hash & (grown.capacity - 1);
        while (old.tally && grown.slots[slot].tally)
            slot = (slot + 1) & (grown.capacity - 1);
        if (old.tally)
            grown.slots[slot] = old;
    }
    free(table->slots);
    table->slots = grown.slots;
    table->capacity = grown.capacity;
    return 0;
}

static bool have_same_key(const struct tally *a, const struct tally *b)
{
    return memcmp(&a->key, &b->key, sizeof(a->key)) == 0 &&
           (!a->key.word_count ||
            memcmp(a->words, b->words, a->key.word_count * sizeof(uint32_t)) == 0);
}

/* Three passes, so that the cache misses on slots, and then those on tallies, overlap. */
static int add_group(struct tally_table *table, struct tally *const *added, size_t count,
                     bool copies)
{
    struct tally_slot *slots[GROUP_SIZE];

    TRY(make_room(table, count));
    for (size_t i = 0; i < count; i++)
        prefetch(&table->slots[added[i]->hash & (table->capacity - 1)]);
    for (size_t i = 0; i < count; i++) {
        slots[i] = probe(table, added[i]->hash, added[i]->hash);
        if (slots[i]->tally)
            prefetch_range(slots[i]->tally, tally_size(added[i]->key.word_count));
    }
    for (size_t i = 0; i < count; i++) {
        struct tally *tally = added[i];
        struct tally_slot *slot = slots[i];

        while (slot->tally && UNLIKELY(!have_same_key(slot->tally, tally)))
            slot = probe(table, (size_t)(slot - table->slots) + 1, tally->hash);
        if (slot->tally) {
            slot->tally->samples += tally->samples;
            slot->tally->period += tally->period;
            tally = slot->tally;
        } else {
            if (copies &&
                !(tally = arena_copy(&table->copies, tally, tally_size(tally->key.word_count))))
                return -ENOMEM;
            *slot = (struct tally_slot){tally->hash, tally};
            if (!copies)
                tally->place = table->tallies.count;
            table->tallies.items[table->tallies.count++] = tally;
        }
        if (copies)
            added[i]->kept = tally;
        else
            added[i]->place = tally->place;
    }
    return 0;
}

int tally_table_add(struct tally_table *table, struct tally *const *added, size_t count)
{
    for (size_t i = 0; i < count; i++)
        added[i]->hash = hash_of(added[i]);
    return add_group(table, added, count, true);
}

struct source {
    struct tally *const *next;
    struct tally *const *end;
};

/* Adds from the source that is earliest, for as long as it stays so. A worker takes long turns. */
static int merge_turn(struct source *sources, size_t *count, struct tally_table *merged)
{
    struct source *earliest = sources;
    uint64_t rival = UINT64_MAX;

    for (struct source *source = sources + 1; source < sources + *count; source++) {
        uint64_t first = (*source->next)->first;
        uint64_t later = MAX(first, (*earliest->next)->first);
        rival = MIN(rival, later);
        if (later != first)
            earliest = source;
    }
    for (size_t size = GROUP_SIZE; size == GROUP_SIZE; earliest->next += size) {
        size_t left = (size_t)(earliest->end - earliest->next);
        for (size = 0; size < MIN(left, GROUP_SIZE) && earliest->next[size]->first < rival;)
            size++;
        TRY(add_group(merged, earliest->next, size, false));
    }
    if (earliest->next == earliest->end)
        *earliest = sources[--*count];
    return 0;
}

int tally_tables_merge(struct tally_table *const *tables, size_t table_count,
                       struct tally_table *merged)
{
    struct source sources[POOL_MAX_WORKERS];
    size_t count = 0;
    size_t largest = 0;

    for (size_t i = 0; i < table_count; i++) {
        struct tally_table *table = tables[i];
        free(TAKE(table->slots));
        largest = MAX(largest, table->tallies.count);
        if (table->tallies.count)
            sources[count++] = (struct source){table->tallies.items, vec_last(&table->tallies) + 1};
    }
    TRY(make_room(merged, largest));
    while (count)
        TRY(merge_turn(sources, &count, merged));
    return 0;
}

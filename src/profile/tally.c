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
    grown.slots = TRY_MEMORY(mem_aligned(grown.capacity, sizeof(*grown.slots)));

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
int tally_table_add(struct tally_table *table, struct tally *const *added, size_t count)
{
    struct tally_slot *slots[GROUP_SIZE];

    TRY(make_room(table, count));
    for (size_t i = 0; i < count; i++) {
        added[i]->hash = hash_of(added[i]);
        prefetch(&table->slots[added[i]->hash & (table->capacity - 1)]);
    }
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
            slot->tally->weight.samples += tally->weight.samples;
            slot->tally->weight.period += tally->weight.period;
        } else {
            struct tally *copy =
                TRY_MEMORY(arena_copy(&table->copies, tally, tally_size(tally->key.word_count)));
            *slot = (struct tally_slot){tally->hash, copy};
            table->tallies.items[table->tallies.count++] = copy;
        }
        tally->kept = slot->tally;
    }
    return 0;
}

/* All workers fill one index, in which the earliest tally of each key ends up. */
struct merging {
    struct tally_table *const *tables;
    _Atomic(struct tally *) *index;
    size_t mask;
};

/* Leaves the tally's slot in place of its hash. */
static void enter(const struct merging *merging, struct tally *tally)
{
    for (size_t slot = tally->hash & merging->mask;; slot = (slot + 1) & merging->mask) {
        struct tally *held = atomic_load_explicit(&merging->index[slot], memory_order_acquire);

        tally->hash = slot;
        while (!held || have_same_key(held, tally))
            if ((held && held->first <= tally->first) ||
                atomic_compare_exchange_strong(&merging->index[slot], &held, tally))
                return;
    }
}

static int enter_table(void *context, size_t index, unsigned worker)
{
    const struct merging *merging = context;
    const tally_list *list = &merging->tables[index]->tallies;

    (void)worker;
    for (size_t i = 0; i < list->count; i++) {
        if (i + GROUP_SIZE < list->count) {
            prefetch(list->items[i + GROUP_SIZE]);
            prefetch(&merging->index[list->items[i + GROUP_SIZE / 2]->hash & merging->mask]);
            prefetch(merging->index[list->items[i + GROUP_SIZE / 4]->hash & merging->mask]);
        }
        enter(merging, list->items[i]);
    }
    return 0;
}

/* Adds each tally to the earliest of its key, and leaves only those in the table's list. */
static int sum_table(void *context, size_t index, unsigned worker)
{
    const struct merging *merging = context;
    tally_list *list = &merging->tables[index]->tallies;
    size_t count = 0;

    (void)worker;
    vec_each(each, list) {
        struct tally *tally = *each;
        struct tally *sum = tally->kept = merging->index[tally->hash];
        if (sum == tally) {
            list->items[count++] = tally;
        } else {
            __atomic_fetch_add(&sum->weight.samples, tally->weight.samples, __ATOMIC_RELAXED);
            __atomic_fetch_add(&sum->weight.period, tally->weight.period, __ATOMIC_RELAXED);
        }
    }
    list->count = count;
    return 0;
}

struct source {
    struct tally *const *next;
    struct tally *const *end;
};

/* Takes from the source that is earliest, for as long as it stays so. A worker takes long turns. */
static void take_turn(struct source *sources, size_t *count, tally_list *sums)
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
    for (; earliest->next < earliest->end && (*earliest->next)->first <= rival; earliest->next++) {
        prefetch(earliest->next[MIN(earliest->end - earliest->next - 1, GROUP_SIZE)]);
        (*earliest->next)->place = sums->count;
        sums->items[sums->count++] = *earliest->next;
    }
    if (earliest->next == earliest->end)
        *earliest = sources[--*count];
}

int tally_tables_merge(struct tally_table *const *tables, unsigned workers, tally_list *sums)
{
    struct source sources[POOL_MAX_WORKERS];
    size_t capacity = 1;
    size_t total = 0;
    size_t count = 0;

    for (size_t i = 0; i < workers; i++) {
        free(TAKE(tables[i]->slots));
        total += tables[i]->tallies.count;
    }
    while (capacity < 2 * total)
        capacity *= 2;

    AUTO_FREE void *index = mem_aligned(capacity, sizeof(struct tally *));
    struct merging merging = {tables, index, capacity - 1};
    unsigned helping = workers_for_tallies(workers, total);
    TRY(index ? vec_reserve(sums, total) : -ENOMEM);
    TRY(parallel_for(helping, workers, enter_table, &merging));
    TRY(parallel_for(helping, workers, sum_table, &merging));

    for (size_t i = 0; i < workers; i++) {
        const tally_list *list = &tables[i]->tallies;
        if (list->count)
            sources[count++] = (struct source){list->items, list->items + list->count};
    }
    while (count)
        take_turn(sources, &count, sums);
    return 0;
}

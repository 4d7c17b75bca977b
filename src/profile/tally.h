/* Sums samples by key. Each worker has a table of its own, and one more merges them at the end. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "session/session.h"

struct tally_key {
    const struct thread_label *thread;
    uint32_t location;
    uint16_t event;
    uint16_t cpu; /* plus one */
    uint32_t depth : 30;
    uint32_t is_cut : 1;
    uint32_t outran_copy : 1;
    uint32_t word_count; /* location ids, then two words for each unnamed address and trait */
};

struct tally {
    union {
        struct sample_counter counter;
        struct {
            uint64_t samples;
            uint64_t period;
        };
    };
    uint64_t first; /* the number of its first sample */
    union {
        uint64_t hash;
        struct tally *kept; /* after tally_table_add(): the table's, which now counts it */
        size_t place;       /* after tally_tables_merge(): of its sum in the merged table */
    };
    struct tally_key key;
    uint32_t words[]; /* part of the key */
};

/* A zeroed one is empty. */
struct tally_table {
    VEC(struct tally *) tallies; /* in the order that they were added */
    struct tally_slot *slots;
    size_t capacity;
    struct arena copies;
};

void tally_table_release(struct tally_table *table);

static inline size_t tally_size(size_t word_count)
{
    return sizeof(struct tally) + align_up(word_count * sizeof(uint32_t), sizeof(uint64_t));
}

/* Adds up to GROUP_SIZE tallies. It keeps copies. */
MUST_CHECK int tally_table_add(struct tally_table *table, struct tally *const *added, size_t count);

/*
 * Sums the tallies of `tables` in `merged`, in the order of their first samples. The tables keep
 * the memory of the tallies, and are of no other use afterwards.
 */
MUST_CHECK int tally_tables_merge(struct tally_table *const *tables, size_t table_count,
                                  struct tally_table *merged);

/* A recording's accesses, summed by cache line and by the rows of each line. */
#pragma once

#include "base/bits.h"
#include "profile/profile.h"
#include "views/c2c/c2c.h"
#include "views/c2c/counts.h"
#include "views/c2c/topology.h"

/* A byte of memory, as all who reach it know it. */
struct memory_place {
    const struct binary *binary; /* what is mapped; NULL for anonymous memory that is not shared */
    uint64_t position;           /* in the file or segment if that is shared, or else the address */
    int32_t pid;                 /* the one process that has it, or 0 */
    uint16_t cpumode;            /* of the access */
    uint16_t is_unmapped;        /* in that mode */
};

/* Where a line of static data lies in a program, a library or the kernel. It is interned. */
struct linked_line {
    struct binary *binary; /* NULL for other memory */
    uint64_t address;
};

/* The physical addresses of a line or of a row. */
struct c2c_backing {
    uint64_t last;
    uint32_t changes; /* perf's "PA cnt" */
    uint64_t *nodes;  /* a bit for each whose memory it was in */
};

struct c2c_line {
    struct memory_place place; /* of its start. As its key, this comes first. */
    uint32_t counts[C2C_COUNTS_OF_A_LINE];
    uint32_t number; /* the lines whose first sample came before its own */
    struct c2c_backing backing;
    uint64_t address; /* in its first sample */
    uint64_t period;
    struct c2c_row *first_row;
    const struct linked_line *linked; /* NULL until it has a snoop */
    bool is_relinked;                 /* at two snoops it was different data, as across an exec */
};

/* What no field of the coalescing asks for is zero. */
struct c2c_row_key {
    struct memory_place place;
    const void *code; /* a location, or for the field dso alone a binary */
    uint64_t ip;
    int32_t pid;
    int32_t tid;
};

enum c2c_cost {
    COST_REMOTE, /* HITMs, or peer snoops where those are displayed */
    COST_LOCAL,
    COST_LOAD, /* of the loads that are neither */
    COST_COUNT,
};

enum c2c_use {
    USE_READ = 1 << 0,
    USE_WRITE = 1 << 1, /* a store, or a locked load */
};

struct c2c_node_share {
    uint32_t snoops;
    uint32_t stores;
};

struct c2c_row {
    struct c2c_row_key key; /* first, as in a line */
    struct c2c_line *line;
    uint32_t counts[C2C_COUNTS_OF_A_ROW];
    uint32_t cost_samples[COST_COUNT];
    double mean_costs[COST_COUNT];
    struct c2c_backing backing;
    const struct thread_label *thread; /* of its last sample */
    uint32_t uses;                     /* by that thread, since another one had a sample */
    uint32_t number;                   /* as in a line, among all rows */
    struct location *location;         /* of its first sample */
    struct c2c_row *next;              /* in its line */
    struct c2c_node_share *shares;     /* by node; only with NODES_WITH_SHARES */
    uint64_t cpus[];                   /* a bit for each */
};

/* What a thread did in a row, before another thread had a sample there. */
struct c2c_earlier_use {
    const struct c2c_row *row;
    const struct thread_label *thread;
    uint32_t uses;
};

/* All accesses with one data source. */
struct c2c_kind {
    uint32_t counts[C2C_COUNTS]; /* that each adds */
    uint64_t samples;
    enum c2c_cost cost; /* COST_COUNT if it counts in none */
    unsigned use;
    uint32_t snoops; /* the displayed ones among its counts */
};

struct c2c_lines {
    struct session *session;
    const struct c2c_options *options;
    struct memory_topology topology;
    uint64_t line_size;         /* doubled with --double-cl */
    unsigned snoops;            /* the figure that is displayed */
    VEC(struct c2c_line *) all; /* by number */
    struct map lines_by_hash;
    struct map rows_by_hash;
    struct map kinds;        /* by data source */
    struct map earlier_uses; /* by a row's number and a thread's id, in the upper and lower half */
    struct intern_table links;
    struct arena arena;
    struct profile *stacks; /* NULL without graphs. Its TRAIT_DATA_ADDRESS is a row's hash. */
};

/* Runs the session. `lines` is zeroed, and is to be released even if this fails. */
MUST_CHECK int c2c_lines_collect(struct c2c_lines *lines, struct session *session,
                                 const struct c2c_options *options);
void c2c_lines_release(struct c2c_lines *lines);

/* Each member is read as it was written, which spares a stall just after that. */
static inline uint64_t c2c_place_hash(const struct memory_place *place, uint64_t position)
{
    return hash_mix(hash_u64(position), (uintptr_t)place->binary + ((uint64_t)place->pid << 40) +
                                            2U * place->cpumode + place->is_unmapped);
}

/* A row whose hash is taken is under the next free one. */
static inline uint64_t c2c_row_hash(const struct c2c_row_key *key)
{
    uint64_t hash = hash_mix(c2c_place_hash(&key->place, key->place.position), key->ip);
    return hash_mix(hash_mix(hash, (uintptr_t)key->code),
                    ((uint64_t)key->pid << 32) + (uint32_t)key->tid);
}

static inline uint64_t c2c_row_offset(const struct c2c_row *row)
{
    return row->key.place.position - row->line->place.position;
}

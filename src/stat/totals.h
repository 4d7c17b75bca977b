/* Sums readings by CPU, core, thread or the like, and averages the sums of repeated runs. */
#pragma once

#include "format/header.h"
#include "stat/counts.h"

struct cpu_position {
    int socket;
    int die;
    int core;
    int node;
    int cluster; /* this and the next two are known only of this machine */
    int cache_level;
    int cache; /* its first CPU */
};

enum split {
    SPLIT_NONE,
    SPLIT_CPU,
    SPLIT_CORE,
    SPLIT_DIE,
    SPLIT_SOCKET,
    SPLIT_NODE,
    SPLIT_THREAD,
    SPLIT_CLUSTER, /* a recording cannot have these two */
    SPLIT_CACHE,
};

static inline bool split_needs_topology(enum split split)
{
    return split >= SPLIT_CORE && split != SPLIT_THREAD;
}

bool counts_need_topology(const struct counts *counts, enum split split);

/* A running mean and variance, by Welford's method. A zeroed one is empty. */
struct series {
    uint64_t count;
    double mean;
    double squared_deviations;
};

/* The standard error of the mean, and that as a percentage of the mean. */
double series_error(const struct series *series);
double series_spread(const struct series *series);

enum {
    BUCKET_LABEL_SIZE = 48
};

/* One event in one bucket. */
struct count_cell {
    struct series values; /* one for each run in which it counted */
    uint64_t enabled;     /* these three are summed over all runs */
    uint64_t running;
    uint64_t possible;
    unsigned places; /* how many readings it had in the latest run */

    /* The run that is being added. */
    double sum;
    bool has_counted;
};

/* "<not counted>", "<not supported>", or NULL if it has a value. */
const char *count_cell_absence(const struct count_cell *cell, const struct stat_event *event);

struct bucket {
    uint64_t key; /* also gives the order */
    char label[BUCKET_LABEL_SIZE];
    int cpu;
    struct count_cell cells[]; /* one for each event */
};

/* Set the first two members and zero the rest. */
struct totals {
    enum split split;
    bool no_scale;                      /* leave multiplexed counts as they are */
    VEC(struct cpu_position) positions; /* by CPU, for some splits; the caller releases it */

    VEC(struct bucket *) buckets; /* in order */
    struct map buckets_by_key;
    const struct bucket *tool_bucket; /* has user_time and its like; NULL without them */
    struct series elapsed;            /* in nanoseconds */
};

/* Sets the positions from the features of a recording, or from those of host_describe(). */
MUST_CHECK int totals_read_topology(struct totals *totals, const struct header *header);

/* Adds this machine's clusters to them, and its caches of `level`, or with 0 the last. */
MUST_CHECK int totals_read_sharing(struct totals *totals, enum split split, unsigned level);

/* Adds one run, or what has been counted since the previous interval. */
MUST_CHECK int totals_add(struct totals *totals, struct counts *counts, bool is_interval,
                          uint64_t elapsed);

/* For SPLIT_CPU: the label of the CPU's core, and whether no bucket has a lower CPU of that. */
bool totals_describe_core(const struct totals *totals, const struct bucket *bucket,
                          char label[BUCKET_LABEL_SIZE]);

/* Forgets the runs. */
void totals_clear(struct totals *totals);

/*
 * Looks at the file of each mapping just after it was made, and adds to the mapping's spec what
 * will prove that file to a reader: a fingerprint beside a build-id, or a stamp beside an inode.
 */
#pragma once

#include "base/map.h"
#include "record/keep/mapped_file.h"

#include <linux/perf_event.h>

struct witness {
    struct mapped_files files;
    struct map programs;     /* the hash of a build-id -> the fingerprint that it first came with */
    uint64_t last_round_end; /* by CLOCK_REALTIME. A ring can hold what came before this, */
    uint64_t earliest_time;  /* but not before the end of the round before. */
    uint64_t clock_offset;   /* 0 until it is needed in this round */
};

struct seen_mapping {
    struct mapped_place place;
    const struct perf_event_attr *attr;
    uint64_t time; /* 0 if it was there before the recording */
};

void witness_init(struct witness *witness);
void witness_release(struct witness *witness);
void witness_end_round(struct witness *witness);

/* Returns 1, or 0 and leaves the spec alone if the file is beyond reach. */
MUST_CHECK int witness_mapping(struct witness *witness, const struct seen_mapping *mapping,
                               struct binary_spec *spec);

/* For a file beyond reach: returns a descriptor of what its process has of it, or -ENOENT. */
MUST_CHECK int witness_memory(struct mapped_place place, struct binary_spec *spec);

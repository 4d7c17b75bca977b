/*
 * The last stage: where the records of a recording end up. That is one file, a series of files
 * that each stand alone, or memory until a snapshot is asked for.
 */
#pragma once

#include "format/extensions.h"
#include "record/buffers.h"
#include "record/data_file.h"
#include "record/flight/backlog.h"
#include "record/flight/count_bases.h"
#include "record/flight/dumps.h"

/* A zeroed one can be released. */
struct destination {
    struct stage stage;
    const struct record_options *options;
    struct header *header;
    struct buffers *buffers;
    enum keeping keeping;
    const char *path;
    uint64_t start_time; /* by CLOCK_REALTIME */
    bool can_switch;
    struct jit_files *jit_files; /* the caller sets it after destination_open() */

    struct data_file file; /* while one is being written */
    struct count_bases count_bases;
    struct backlog backlog;
    uint64_t marked_time; /* by the events' clock, with a window or blocked time */
    uint64_t
        consumed_until; /* likewise: the last record of the last snapshot that took its samples */
    bool is_cut;
    uint16_t partial;        /* enum partial, for the files that are completed from now on */
    uint16_t with_new_tasks; /* what a new thread or child adds to that */
    struct dumps dumps;
    struct record_tally total; /* of the files that are complete */
    uint64_t short_windows;    /* snapshots that start later than --last asks */
};

/* No file is replaced yet. */
MUST_CHECK int destination_open(struct destination *destination,
                                const struct record_options *options, struct header *header,
                                struct buffers *buffers, enum keeping keeping);

/* Recording has begun. */
MUST_CHECK int destination_start(struct destination *destination);

bool destination_wants_pruning(const struct destination *destination);

/* Comes before each of the three calls below. The rings are drained in between. */
MUST_CHECK int destination_mark(struct destination *destination, bool is_for_file);

MUST_CHECK int destination_prune(struct destination *destination);

/*
 * Completes a file, named `path` or else with a timestamp. Returns 1, or 0 if there is no sample
 * for it. Before this come destination_cut() and a further round, since a sample's mapping can be
 * in a ring that was drained just before it was written.
 */
MUST_CHECK int destination_switch(struct destination *destination, const char *path);
void destination_cut(struct destination *destination);

MUST_CHECK int destination_finish(struct destination *destination);

void destination_release(struct destination *destination);

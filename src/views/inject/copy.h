/* The writing half of `inject`: takes a reader's header and records to a writer. */
#pragma once

#include "views/inject/inject.h"
#include "views/inject/new_build_ids.h"

/* Set the first two members and zero the rest. */
struct copy {
    const struct inject_options *options;
    struct reader *reader;
    struct header header; /* borrows the reader's events */
    bool skipped_damage;
    bool header_is_stale;
    unsigned unconverted_features;
    struct writer writer;
    struct new_build_ids *new_ids; /* NULL unless they are wanted */
    struct map jit_pids;           /* whose dumps have been converted */
    struct text build_ids;         /* entries that the header does not have */
    struct cursor attachments;     /* in place of the reader's, unless empty */
    struct text early_attachments;
};

MUST_CHECK int copy_begin(struct copy *copy);

/* For each record before it is written: in time order, or else as the reader gives it. */
MUST_CHECK int copy_observe(struct copy *copy, const struct record *record, bool is_ordered);

/* A record's payload, if it has one, follows it in memory. */
MUST_CHECK int copy_write(struct copy *copy, const struct record *record);

MUST_CHECK int copy_finish(struct copy *copy);
void copy_release(struct copy *copy);

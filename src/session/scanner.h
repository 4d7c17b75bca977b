/*
 * Finds the runs of plain samples in the input, so that the session's thread steps over each in one
 * go. A sample is plain if it needs nothing but its thread.
 *
 * Workers read a file ahead, a window each, and take for a sample whatever looks like one. Their
 * guesses do no harm: a run counts only if the reader arrives at its very start.
 */
#pragma once

#include "base/pool.h"
#include "format/reader.h"
#include "session/runs.h"

struct scanner {
    struct read_ahead ahead;
    struct reader *reader;
    struct pool *pool;
    bool has_given_up; /* on reading ahead */

    /* A ring. The reader is in the one before `oldest`. */
    struct scan_window *windows;
    size_t window_count;
    size_t oldest;
    size_t pending;
    uint64_t next_offset;
    const struct scanned_run *next_run; /* those of that window that lie ahead */
    const struct scanned_run *end_of_runs;
};

/* It must not move, and is to be released, after the pool, even if this fails. */
MUST_CHECK int scanner_start(struct scanner *scanner, struct reader *reader, struct pool *pool,
                             unsigned workers);
void scanner_release(struct scanner *scanner);

/*
 * Moves the reader past the plain samples that come next, if any, and sets the first members of
 * `run`. `time` is that of the first; if it is 0, then so is every one's.
 */
bool scanner_take_run(struct scanner *scanner, struct run *run, uint64_t *time);

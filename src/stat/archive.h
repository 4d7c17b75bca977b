/* Writes counts to a perf.data file or pipe, as `perf stat record` does. */
#pragma once

#include "format/writer.h"
#include "record/output.h"
#include "session/dropped_programs.h"
#include "stat/stat.h"

/* A zeroed one can be released. */
struct archive {
    const struct stat_options *options;
    struct output output;
    struct header header;
    struct writer writer;
    struct text record; /* the one being built */
    uint64_t rounds;
};

MUST_CHECK int archive_open(struct archive *archive, const struct stat_options *options);

/* Describes the events, once they are open. `command` is measured if the target is empty. */
MUST_CHECK int archive_begin(struct archive *archive, const struct counts *counts, pid_t command);

MUST_CHECK int archive_add_round(struct archive *archive, const struct counts *counts,
                                 uint64_t elapsed);
MUST_CHECK int archive_finish(struct archive *archive, const struct dropped_tally *dropped);
void archive_release(struct archive *archive);

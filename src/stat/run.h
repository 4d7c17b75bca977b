/* One run of `stat`, from opening the counters to their last reading. */
#pragma once

#include "session/dropped_programs.h"
#include "stat/archive.h"
#include "stat/printer.h"
#include "stat/stat.h"

/* What lasts from run to run. */
struct runner {
    struct stat_options *options;
    char *const *command;
    int signal_fd;
    struct stat_result *result;

    struct counts counts;
    struct printer printer;
    struct archive archive;
    uint64_t runs;    /* that have ended */
    uint64_t elapsed; /* in the latest one */
    struct dropped_tally dropped;
    struct notifier warner; /* for what makes the counts partial, which is never left unsaid */
    bool is_interrupted;
};

/* Prints the intervals, if any, and leaves the final readings in `counts`. */
MUST_CHECK int run_once(struct runner *runner);

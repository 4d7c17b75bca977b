/* The flags of `stat`, `stat record` and `stat report`. */
#pragma once

#include "cli/flags.h"
#include "stat/stat.h"

struct stat_command_options {
    struct stat_options stat;
    unsigned detail;
    bool no_events;
    bool all_user;
    bool all_kernel;
    bool quiet;
    enum event_choice big_numbers;

    const char *input;
    bool is_strict;
    const char *output;
    const char *log_fd;
    bool append;
};

extern const struct flag_group stat_flag_groups[];
extern const struct flag_group stat_report_flag_groups[];

/* Refuses flags that contradict each other, and fills in what follows from them. */
MUST_CHECK int stat_flags_settle_style(struct stat_command_options *options);
MUST_CHECK int stat_flags_settle(struct stat_command_options *options, bool has_command);

/* Where `stat` prints: standard error, a descriptor, or a file that can be read as it grows. */
#pragma once

#include "cli/flags/stat.h"

/* A zeroed one can be released. */
struct stat_log {
    struct sink sink;
    int fd;
    bool owns_fd;
    bool has_begun;
    const char *name;
    struct staged_file file; /* takes its name at the first write */
    struct text opening;     /* goes before the first write */
};

/* The log must not move afterwards. */
MUST_CHECK int stat_log_open(struct stat_log *log, const struct stat_command_options *options);
void stat_log_release(struct stat_log *log);

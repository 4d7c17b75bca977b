/* Where `stat` prints: standard error, a descriptor, or a file that can be read as it grows. */
#pragma once

#include "base/file.h"

struct stat_log_options {
    const char *path; /* this and the next may be NULL */
    const char *fd;
    bool appends;
};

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

/* The log must not move afterwards. With `is_dated`, a file starts with the time of day. */
MUST_CHECK int stat_log_open(struct stat_log *log, const struct stat_log_options *options,
                             bool is_dated);
void stat_log_release(struct stat_log *log);

bool stat_log_is_standard_error(const struct stat_log_options *options);

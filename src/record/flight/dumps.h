/* The files of one recording that carry a timestamp, as perf names them. */
#pragma once

#include "kernel/sysfs.h"

/* A zeroed one is empty. */
struct dumps {
    uint64_t latest_stamp; /* in hundredths of a second */
    struct names paths;    /* oldest first, and only if their number is limited */
};

/* Returns BASE.YYYYMMDDhhmmsscc, which no file has, or NULL. The caller frees it. */
MUST_CHECK char *dumps_next_path(struct dumps *dumps, const char *base);

/* Takes note of a complete file, and deletes the oldest beyond `limit`, unless that is 0. */
MUST_CHECK int dumps_add(struct dumps *dumps, const char *path, uint64_t limit);

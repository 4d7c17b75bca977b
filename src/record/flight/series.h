/* What is carried from one file of a recording to the next: their names, and counters' totals. */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "format/header.h"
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

/* Starts zeroed. */
struct count_bases {
    struct map bases;  /* by id, plus 1: the total at which this file starts; emptied for each */
    struct map latest; /* by id, plus 1: the last total in any file */
    struct text records;
};

void count_bases_release(struct count_bases *bases);

bool count_bases_are_needed(const struct header *header);

/*
 * Leaves a changed copy of the records in `bases->records`. If `is_snapshot`, samples since the
 * file before may have been dropped, as they may for any event that is written backward.
 */
MUST_CHECK int count_bases_subtract(struct count_bases *bases, const struct header *header,
                                    bool is_snapshot, const void *records, size_t size);

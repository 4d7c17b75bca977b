/*
 * A sample with PERF_SAMPLE_READ holds totals, and readers weigh it by the difference from the one
 * before. So that the first in a file does not weigh all that came earlier, each file counts anew.
 */
#pragma once

#include "base/map.h"
#include "base/text.h"
#include "format/header.h"

/* Starts zeroed. */
struct count_bases {
    struct map bases;  /* by id, plus 1: the total at which this file starts */
    struct map latest; /* by id, plus 1: the last total in any file */
    struct text records;
};

void count_bases_release(struct count_bases *bases);

bool count_bases_are_needed(const struct header *header);
void count_bases_begin_file(struct count_bases *bases);

/*
 * Leaves a changed copy of the records in `bases->records`. If `is_snapshot`, samples since the
 * file before may have been dropped, as they may for any event that is written backward.
 */
MUST_CHECK int count_bases_subtract(struct count_bases *bases, const struct header *header,
                                    bool is_snapshot, const void *records, size_t size);

/*
 * The header's list of build-ids, which `perf buildid-list` shows and BOLT relies on: those in mmap
 * records, the kernel's, the vdso's, and those of files that the kernel gave none for, which before
 * Linux 5.12 is all of them.
 */
#pragma once

#include "base/intern.h"
#include "format/header.h"

struct build_ids {
    struct intern_table files;
    uint64_t start_time; /* by CLOCK_REALTIME */
    bool has_news;       /* since they were stored, and few enough to write at every flush */
};

void build_ids_init(struct build_ids *ids);
void build_ids_release(struct build_ids *ids);

/* Takes note of the file in a PERF_RECORD_MMAP2. */
MUST_CHECK int build_ids_note_mapping(struct build_ids *ids, const struct record *record);

/* Reads the ids and sets FEATURE_BUILD_ID. A file that may not be the one that ran is left out. */
MUST_CHECK int build_ids_store(struct build_ids *ids, struct header *header);

/*
 * A step on the way from the rings to the output. One that rewrites records embeds this, holds the
 * next stage, and passes each call on. It lives as long as the recording, across files and
 * snapshots.
 */
#pragma once

#include "format/records.h"

/*
 * Follows the last record of a ring that was too full for more side-band records. It is only a
 * header, and never reaches a file.
 */
#define RECORD_SIDE_BAND_GAP UINT32_MAX

struct stage {
    /* Takes whole records, valid during the call. Those of one ring come oldest first. */
    int (*add)(struct stage *stage, const void *records, size_t size);
    /* Each ring has been drained once. Nothing to come is older than the round before this. */
    int (*end_round)(struct stage *stage);
    /* A file is about to be completed, so nothing may be held back. More rounds can follow. */
    int (*flush)(struct stage *stage);
};

/* Declares `record` as each of the whole records in turn. */
#define records_each(record, records, byte_count)                                 \
    for (const struct record *record = (const void *)(records);                   \
         (size_t)((const char *)record - (const char *)(records)) < (byte_count); \
         record = (const void *)((const char *)record + record->size))

/*
 * The seekable form of perf.data: events, records, a table of features, and the features.
 *
 * The file is sound at every moment. Its header counts only what has been published. The features
 * that are known at the start are stored before the records, so that only their table and the
 * build-ids have to move as the records grow.
 */
#pragma once

#include "base/text.h"
#include "format/file_header.h"

struct stored_file_header {
    uint64_t magic;
    uint64_t size;
    uint64_t attr_entry_size;
    struct file_section attrs;
    struct file_section data;
    struct file_section event_types; /* no longer used */
    uint64_t features[FEATURE_LIMIT / 64];
};

/* A zeroed one can be released. */
struct file_writer {
    int fd;
    const char *name;
    uint64_t position;
    size_t stored_events;
    size_t stored_ids;
    struct stored_file_header next;      /* what the next publication will say */
    struct stored_file_header published; /* what the file says */
    struct text table;                   /* for next.features */
    size_t published_table_size;         /* with the build-ids after it */
    struct text held; /* new bytes that belong where the published table still is */
};

MUST_CHECK int file_writer_begin(struct file_writer *file, int fd, const char *name,
                                 const struct header *header);
MUST_CHECK int file_writer_append(struct file_writer *file, const void *bytes, size_t size);

/* What has been appended ends with a whole record. */
MUST_CHECK int file_writer_publish(struct file_writer *file, const struct header *header);

/* Follows a publication. */
MUST_CHECK int file_writer_finish(struct file_writer *file, const struct header *header);
void file_writer_release(struct file_writer *file);

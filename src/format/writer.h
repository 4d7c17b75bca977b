/*
 * Writes perf.data in this machine's byte order: events, then records, then features. The file's
 * header counts only what has been flushed, so the file is sound at every moment in between.
 */
#pragma once

#include "base/text.h"
#include "format/header.h"

#include <sys/uio.h>

/* A zeroed one can be released. */
struct writer {
    int fd;           /* the caller's; empty and seekable */
    const char *name; /* for messages */
    const struct header *header;

    uint32_t attr_size;
    uint64_t attrs_offset;
    uint64_t data_offset;
    uint64_t size;       /* of the file so far */
    struct text pending; /* follows those bytes */
};

/* The header's events and ids are final. Its features can change until writer_finish(). */
MUST_CHECK int writer_begin(struct writer *writer, int fd, const char *name,
                            const struct header *header);

/* Adds whole records, which may be held back until there are enough for a write. */
MUST_CHECK int writer_add(struct writer *writer, const void *records, size_t size);

/* Adds whole records without copying them. They may cross from one span to the next. */
MUST_CHECK int writer_add_spans(struct writer *writer, const struct iovec *spans, size_t count);

/* Makes all records so far part of the file, even if this process dies. */
MUST_CHECK int writer_flush(struct writer *writer);

MUST_CHECK int writer_finish(struct writer *writer);
void writer_release(struct writer *writer);

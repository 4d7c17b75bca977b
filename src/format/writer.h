/*
 * Writes perf.data in this machine's byte order, as a file or as a stream, compressed or not.
 * What has been flushed can be read, with the features that the header had at the start, whatever
 * happens to this process afterwards.
 */
#pragma once

#include "base/notify.h"
#include "format/compressor.h"
#include "format/file_header.h"

#include <sys/uio.h>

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

/* What a stream has been told. It starts zeroed. */
struct stream_header {
    bool has_begun;
    size_t sent_events;
    uint64_t sent_features[FEATURE_LIMIT]; /* a hash of each, or 0 */
};

/* Adds to `out` the start of the stream, or at later calls whatever has changed. */
void stream_header_encode(struct stream_header *stream, const struct header *header,
                          const struct notifier *notifier, struct text *out);

struct writer_options {
    int fd;           /* the caller's; for a file, empty and seekable */
    const char *name; /* for messages */
    bool is_stream;
    unsigned compression_level; /* 0 for none */
    const struct notifier *notifier;
};

/* A zeroed one can be released. */
struct writer {
    struct writer_options options;
    const struct header *header;
    uint64_t size; /* of the output so far */

    struct text pending; /* follows those bytes */
    struct compressor compressor;
    struct file_writer file;
    struct stream_header stream;
    bool has_trace;
    bool has_coresight; /* perf finds the AUX records of that only if they are not compressed */
    VEC(struct file_section) trace_index;
    struct text compression_feature;
    struct text index_feature;
};

/*
 * The header can gain events and change features until writer_finish(). The features that describe
 * the container (COMPRESSED, AUXTRACE and DIR_FORMAT) are the writer's, and the header's ignored.
 */
MUST_CHECK int writer_begin(struct writer *writer, const struct writer_options *options,
                            const struct header *header);

/* Tells a stream now what has changed in the header. Otherwise it hears at the end. */
MUST_CHECK int writer_update_header(struct writer *writer);

/* Adds whole records, which may be held back until there are enough for a write. */
MUST_CHECK int writer_add(struct writer *writer, const void *records, size_t size);

/* Adds whole kernel records without copying them. They may cross from one span to the next. */
MUST_CHECK int writer_add_spans(struct writer *writer, const struct iovec *spans, size_t count);

/* Adds a RECORD_AUXTRACE and the trace that follows it. */
MUST_CHECK int writer_add_trace(struct writer *writer, const struct record *record,
                                const void *trace, size_t size);

/* Makes all records so far part of the output, even if this process dies. */
MUST_CHECK int writer_flush(struct writer *writer);

/* Adds a record with these bits of enum partial, if there are any. */
MUST_CHECK int writer_mark_partial(struct writer *writer, uint16_t reasons);

MUST_CHECK int writer_finish(struct writer *writer);
void writer_release(struct writer *writer);

/*
 * A writer makes a recording that perk and perf read. Add events, then records, then finish.
 *
 * A call that refuses its arguments changes nothing. After a failed write, every call that writes
 * fails.
 *
 * Threads: one at a time may use a writer.
 */
#ifndef PERK_WRITER_H
#define PERK_WRITER_H

#include <perk/header.h>

PERK_BEGIN_DECLARATIONS

struct perk_writer;

struct perk_writer_options {
    size_t size;
    uint64_t compression_level; /* zstd's, up to 22; 0 for none */
};

/*
 * Makes a file that only its owner can read. It takes its name, and replaces an earlier one, at
 * perk_writer_finish(). A FIFO, or "-" for standard output, gets a stream. `options` may be NULL.
 * On failure *writer is NULL.
 */
PERK_API int perk_writer_open(const char *path, const struct perk_writer_options *options,
                              struct perk_writer **writer);

/* Sends a stream to a duplicate of `fd`. A pipe without a reader raises SIGPIPE, as in write(). */
PERK_API int perk_writer_open_fd(int fd, const struct perk_writer_options *options,
                                 struct perk_writer **writer);

/* Discards a file that was not finished. Accepts NULL. */
PERK_API void perk_writer_free(struct perk_writer *writer);

/*
 * Returns the event's number. attr->size must be set. A NULL name gives perf's for the attr. `ids`
 * are those by which records name the event; with none, it gets a free one. Several events must
 * agree in sample_id_all and record their id in the same place, as PERF_SAMPLE_IDENTIFIER does.
 */
PERK_API int perk_writer_add_event(struct perk_writer *writer, const struct perf_event_attr *attr,
                                   const char *name, const uint64_t *ids, size_t id_count);

/* `feature` is one of PERK_FEATURE_*. */
PERK_API int perk_writer_set_string(struct perk_writer *writer, unsigned feature,
                                    const char *value);

/* Any feature, except those that describe events, compression and the place of traces. */
PERK_API int perk_writer_set_feature(struct perk_writer *writer, unsigned feature,
                                     const void *bytes, size_t size);

/*
 * Takes the events and features of another recording, before any event is added. Call it again to
 * catch up with a stream. Of the other byte order, features that perk does not know are left out.
 */
PERK_API int perk_writer_copy_header(struct perk_writer *writer, const struct perk_header *header);

/*
 * Adds a record as it is, such as one from a ring or a reader. Only a PERK_RECORD_AUXTRACE has a
 * payload, of the size that it states; for others pass NULL.
 */
PERK_API int perk_writer_add_record(struct perk_writer *writer,
                                    const struct perf_event_header *record, const void *payload);

/*
 * Adds a sample with the fields that sample->event records. An id that is not one of that event's
 * is replaced by its first. Fails with E2BIG if it takes more than 65535 bytes.
 */
PERK_API int perk_writer_add_sample(struct perk_writer *writer, const struct perk_sample *sample);

/* Writes what has been held back, so that the reader of a stream gets it now. */
PERK_API int perk_writer_flush(struct perk_writer *writer);

/* Completes the recording and closes it. Only perk_writer_free() may follow. */
PERK_API int perk_writer_finish(struct perk_writer *writer);

PERK_END_DECLARATIONS

#endif

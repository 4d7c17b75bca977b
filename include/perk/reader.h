/*
 * A reader yields the records of a recording in the order in which they are stored: whole,
 * decompressed, aligned to 8 bytes and in this machine's byte order. Files, streams and the folders
 * of `perf record --threads` read alike. For time order and names, see <perk/session.h>.
 *
 * Threads: one at a time may use a reader.
 */
#ifndef PERK_READER_H
#define PERK_READER_H

#include <perk/header.h>

PERK_BEGIN_DECLARATIONS

struct perk_reader;

/* Reads the header. "-" is standard input. On failure *reader is NULL. */
PERK_API int perk_reader_open(const char *path, struct perk_reader **reader);

/* The same with a duplicate of `fd`, which must block. A regular file is read from its start. */
PERK_API int perk_reader_open_fd(int fd, struct perk_reader **reader);

/* Accepts NULL. */
PERK_API void perk_reader_free(struct perk_reader *reader);

PERK_API const struct perk_header *perk_reader_header(const struct perk_reader *reader);

/*
 * Returns 1 and a record, which is valid until the next call, or 0 at the end. The records that a
 * stream sends in place of a header are not yielded; they change the header. Damage fails with
 * EBADMSG, and a further call goes on where records start again.
 */
PERK_API int perk_reader_next(struct perk_reader *reader, const struct perf_event_header **record);

/* The trace that follows the last record, if that was a PERK_RECORD_AUXTRACE. Else NULL and 0. */
PERK_API const void *perk_reader_payload(const struct perk_reader *reader, size_t *size);

/* At the end: fails with ENODATA, and says what is missing, if the recording was cut short. */
PERK_API int perk_reader_check_complete(const struct perk_reader *reader);

PERK_END_DECLARATIONS

#endif

/*
 * The records of a recording in the order they are stored, whatever holds them: whole,
 * decompressed and in this machine's byte order. One thread uses a reader.
 */
#pragma once

#include "format/byte_stream.h"
#include "format/file_header.h"
#include "format/record_queue.h"

struct input_file {
    int fd;        /* -1 when there is none */
    uint64_t size; /* of a regular file */
    uid_t owner;
    bool is_regular;
};

/* Opens `path`, or if that is NULL duplicates `fd`. Of a folder, the file with the header. */
MUST_CHECK int input_file_open(const char *path, int fd, struct input_file *file, int *folder_fd);

/* Opens a folder's data.INDEX. Returns 1, or 0 if there is none. */
MUST_CHECK int input_file_open_part(int folder_fd, unsigned index, struct input_file *file);

/* Replaces a pipe with a nameless temporary file that holds `start` and the rest of the pipe. */
MUST_CHECK int input_file_spool(struct input_file *file, const void *start, size_t start_size);

void input_file_close(struct input_file *file);

enum {
    READER_SNIFF_SIZE = 64 << 10
};

/*
 * Gets an input that is not perf.data, and what has been read of it: all, or READER_SNIFF_SIZE
 * bytes at least. Returns 1 once it has put a recording in its place, or 0 if it does not know the
 * format.
 */
typedef int reader_converter(struct input_file *file, struct cursor start);

struct reader {
    struct byte_stream *stream; /* `stored`, or the decompressor's output */
    struct header header;       /* a pipe may add to it at any record */
    char *name;                 /* for messages */
    struct input_file file;
    bool is_imported; /* by a converter; each sample stands for as many as its weight says */

    /* What follows the last record, if that was AUXTRACE or TRACING_DATA. */
    const uint8_t *payload;
    uint64_t payload_size;

    /* The caller can read an AUXTRACE's payload from `file` itself, so `payload` may be NULL. */
    bool may_leave_traces;

    /* The caller frees these with chunks_free(), once nothing reads their records. */
    struct chunk *spent_chunks;

    uint64_t compressed_counts[2]; /* of the COMPRESSED and COMPRESSED2 records so far */

    /* The reader's own. */
    struct byte_stream stored;
    struct window_pool windows;
    struct decompressor decompressor;
    struct chunk *stored_chunks; /* all that are not yet freed */
    struct chunk *unpacked_chunks;
    struct record_queue *queue; /* in place of a file, or NULL */
    struct file_layout layout;
    int folder_fd;
    unsigned next_part;
    bool is_pipe_format;
    uint64_t absorbed_until;    /* the offset up to which a pipe's header has been read ahead */
    uint64_t compressed_offset; /* of the last compressed record */
    uint64_t broken_tail_size;
};

/* Reads the header; of a pipe, as much as comes before the first other record. */
MUST_CHECK int reader_open(const char *path, struct reader **reader);
MUST_CHECK int reader_open_fd(int fd, struct reader **reader); /* duplicates it */
MUST_CHECK int reader_open_or_convert(const char *path, reader_converter *convert_file,
                                      struct reader **reader);

/* Reads what another thread adds to `queue`, which outlives it. Copies the events of `header`. */
MUST_CHECK int reader_open_queue(const struct header *header, struct record_queue *queue,
                                 struct reader **reader);
void reader_free(struct reader *reader);
DEFINE_AUTO(reader)

MUST_CHECK int reader_next_of_any_kind(struct reader *reader, const struct record **record);

/* Returns 1 and a record, which lies in reader_chunk(), or 0 at the end. */
MUST_CHECK static inline int reader_next(struct reader *reader, const struct record **record)
{
    struct byte_stream *stream = reader->stream;
    const struct record *next = (const struct record *)stream->next;
    size_t left = byte_stream_left(stream);

    if (UNLIKELY(left < sizeof(*next) || next->type != PERF_RECORD_SAMPLE || next->size > left ||
                 next->size < sizeof(*next)))
        return reader_next_of_any_kind(reader, record);
    stream->next += next->size;

    /* Each header leads to the next, so guess that sizes repeat. */
    prefetch(stream->next + 16 * (size_t)next->size);
    *record = next;
    return 1;
}

static inline struct chunk *reader_chunk(const struct reader *reader)
{
    return reader->stream->chunk;
}

/* Where the last record is stored, or the compressed one that held it. */
static inline uint64_t reader_offset_of(const struct reader *reader, const struct record *record)
{
    if (reader->stream != &reader->stored)
        return reader->compressed_offset;
    return reader->stored.end_offset - (uint64_t)(reader->stored.end - (const uint8_t *)record);
}

/* FINISHED_ROUND promises nothing across the files of a folder. */
static inline bool reader_has_rounds(const struct reader *reader)
{
    return reader->folder_fd < 0;
}

/* After reader_next() has failed with EBADMSG: moves on to where records start again. */
MUST_CHECK int reader_skip_damage(struct reader *reader);

/* Puts the place of a record, whose chunk is not yet freed, before the message. Yields -EBADMSG. */
int reader_blame(const struct reader *reader, const struct record *record);

/* A recording says which files to open and parse, so, as in perf, a stranger's needs consent. */
MUST_CHECK int reader_check_owner(const struct reader *reader);

/* Whether the next record has yet to arrive. */
bool reader_would_wait(const struct reader *reader);

/* The bytes read so far, and in all; the total is 0 for a pipe. */
void reader_progress(const struct reader *reader, uint64_t *done, uint64_t *total);

/* At the end: fails with ENODATA and says what is missing if the recording did not end well. */
MUST_CHECK int reader_check_complete(const struct reader *reader);

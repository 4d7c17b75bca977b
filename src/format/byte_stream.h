/* Bytes in order from a file, a pipe or a decompressor, with any number of them contiguous. */
#pragma once

#include "format/chunk.h"
#include "format/records.h"

enum {
    BYTE_STREAM_MAX_CONTIGUOUS = 1 << 30,
    BYTE_STREAM_OVERLAP = 256, /* bytes that are read twice, to tell if a file was overwritten */
};

struct byte_stream;

/* Other threads that read the file ahead. */
struct read_ahead {
    /* Returns whether it has called byte_stream_adopt() with success. */
    bool (*take_window)(struct read_ahead *ahead, struct byte_stream *stream);
    /* Returns once they leave the recording's header alone, which is about to change. */
    void (*pause)(struct read_ahead *ahead);
};

/* The owner sets the lists, the offsets, and either `read` or `fd` and `pool`. */
struct byte_stream {
    uint8_t *next; /* the bytes at hand, all in `chunk` */
    uint8_t *end;
    struct chunk *chunk;
    struct chunk **spent_list;
    struct chunk **live_list;
    uint64_t end_offset; /* of `end`, in the source */
    uint64_t limit;      /* the offset at which the source ends, or UINT64_MAX */

    /* Returns the bytes read, 0 if it has none, or a failure. */
    ssize_t (*read)(struct byte_stream *stream, void *to, size_t room);

    /* A regular file may grow. If it shrinks or is overwritten, a fill fails with ESTALE. */
    int fd; /* not owned */
    struct window_pool *pool;
    struct read_ahead *ahead; /* may be NULL */
    size_t last_read_size;
    uint8_t last_read[BYTE_STREAM_OVERLAP]; /* the bytes before `end_offset`, as they were */
    uint64_t skipped;                       /* bytes after `end_offset` that no fill will read */
};

void byte_stream_release(struct byte_stream *stream);

static inline size_t byte_stream_left(const struct byte_stream *stream)
{
    return (size_t)(stream->end - stream->next);
}

static inline uint64_t byte_stream_offset(const struct byte_stream *stream)
{
    return stream->end_offset - byte_stream_left(stream);
}

/*
 * Brings `wanted` bytes to hand, which may move `next` to another chunk. Returns 1, or 0 if the
 * source has fewer, in which case all of those are at hand.
 */
MUST_CHECK int byte_stream_fill(struct byte_stream *stream, uint64_t wanted);

/* Moves past bytes of a file, and does not read those that are not at hand. */
void byte_stream_skip(struct byte_stream *stream, uint64_t size);

/*
 * Goes on with the file's next `size` bytes, which are at `bytes` in `chunk`. The overlap was read
 * after them, to its place before them. Takes the chunk, or returns false if it is of no use.
 */
bool byte_stream_adopt(struct byte_stream *stream, struct chunk *chunk, uint8_t *bytes,
                       size_t size);

struct decompressor {
    struct byte_stream output; /* runs dry when what was fed is used up */
    struct ZSTD_DCtx_s *zstd;
    const uint8_t *input;
    size_t input_size;
};

void decompressor_release(struct decompressor *decompressor);

/* The record stays in place until the output has run dry. */
MUST_CHECK int decompressor_feed(struct decompressor *decompressor, const struct record *record);

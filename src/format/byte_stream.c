#include "format/byte_stream.h"

#include "base/cursor.h"

#include <zstd.h>
#include <zstd_errors.h>

enum {
    READ_SIZE = 256 << 10, /* so that the records are still in the cache when they are framed */
    BUFFER_SIZE = 512 << 10,
    SIZE_AFTER_SKIP = 512, /* the next skip is often near */
};

static ssize_t read_at(const struct byte_stream *stream, uint64_t offset, void *to, size_t room)
{
    ssize_t size = TEMP_FAILURE_RETRY(pread(stream->fd, to, room, (off_t)offset));
    return size < 0 ? failure_errno("cannot read it") : size;
}

static void keep_overlap(struct byte_stream *stream, const uint8_t *bytes, size_t size)
{
    stream->last_read_size = MIN(size, sizeof(stream->last_read));
    memcpy(stream->last_read, bytes + size - stream->last_read_size, stream->last_read_size);
}

/* A file's times also move while its recorder adds to it, so its bytes have to tell. */
static ssize_t read_file(struct byte_stream *stream, void *to, size_t room)
{
    uint8_t again[sizeof(stream->last_read)];
    size_t known = stream->last_read_size;

    ssize_t size = read_at(stream, stream->end_offset, to, MIN(room, READ_SIZE));
    ssize_t size_again =
        size > 0 ? read_at(stream, stream->end_offset - known, again, known) : size;
    if (size_again < 0)
        return size_again;
    if (!size || (size_t)size_again != known || memcmp(again, stream->last_read, known) != 0)
        return failure(ESTALE, "it was cut or overwritten while it was being read");
    keep_overlap(stream, to, (size_t)size);
    return size;
}

void byte_stream_release(struct byte_stream *stream)
{
    chunk_drop(TAKE(stream->chunk));
    stream->next = stream->end = NULL;
}

/* Carries the bytes at hand over to `to`, in another chunk. */
static void move_to_chunk(struct byte_stream *stream, struct chunk *chunk, uint8_t *to)
{
    size_t carried = byte_stream_left(stream);

    chunk_enlist(chunk, byte_stream_offset(stream) - (size_t)(to - chunk->bytes),
                 stream->live_list);
    if (carried)
        memcpy(to, stream->next, carried);
    chunk_drop(stream->chunk);
    stream->chunk = chunk;
    stream->next = to;
    stream->end = to + carried;
}

bool byte_stream_adopt(struct byte_stream *stream, struct chunk *chunk, uint8_t *bytes, size_t size)
{
    size_t carried = byte_stream_left(stream);

    if (carried > (size_t)(bytes - chunk->bytes) ||
        memcmp(bytes - stream->last_read_size, stream->last_read, stream->last_read_size) != 0)
        return false;
    move_to_chunk(stream, chunk, bytes - carried);
    keep_overlap(stream, bytes, size);
    stream->end += size;
    stream->end_offset += size;
    return true;
}

/* Only a file, whose size is known, gets the room that a record claims before the bytes arrive. */
static int start_chunk(struct byte_stream *stream, uint64_t wanted)
{
    size_t carried = byte_stream_left(stream);
    uint64_t rest = stream->limit - byte_stream_offset(stream);
    struct chunk *chunk;

    if (stream->pool && stream->chunk && !stream->chunk->pool && stream->chunk->size < READ_SIZE)
        TRY(chunk_allocate(2 * stream->chunk->size, stream->spent_list, &chunk));
    else if (stream->pool)
        TRY(chunk_allocate_window(stream->pool,
                                  MIN(rest, MAX(align_up(wanted, WINDOW_SIZE), 2 * carried)),
                                  stream->spent_list, &chunk));
    else
        TRY(chunk_allocate(MAX(BUFFER_SIZE, 2 * carried), stream->spent_list, &chunk));
    move_to_chunk(stream, chunk, chunk->bytes);
    return 0;
}

static int read_more(struct byte_stream *stream, uint64_t wanted)
{
    if (stream->ahead && stream->ahead->take_window(stream->ahead, stream))
        return 1;
    if (!stream->chunk || stream->end == stream->chunk->bytes + stream->chunk->size)
        TRY(start_chunk(stream, wanted));

    size_t room = (size_t)(stream->chunk->bytes + stream->chunk->size - stream->end);
    ssize_t size =
        stream->pool ? read_file(stream, stream->end, MIN(room, stream->limit - stream->end_offset))
                     : stream->read(stream, stream->end, room);
    if (size <= 0)
        return (int)size;
    stream->end += size;
    stream->end_offset += (uint64_t)size;
    return 1;
}

void byte_stream_skip(struct byte_stream *stream, uint64_t size)
{
    size_t at_hand = MIN(size, byte_stream_left(stream));

    stream->next += at_hand;
    stream->skipped += size - at_hand;
}

/* A chunk has no holes, so a small one starts here, and they double until they are windows. */
static int resume_after_skip(struct byte_stream *stream)
{
    struct chunk *chunk;

    TRY(chunk_allocate(SIZE_AFTER_SKIP, stream->spent_list, &chunk));
    stream->end_offset += stream->skipped;
    stream->skipped = stream->last_read_size = 0;
    move_to_chunk(stream, chunk, chunk->bytes);
    return 0;
}

int byte_stream_fill(struct byte_stream *stream, uint64_t wanted)
{
    if (wanted > BYTE_STREAM_MAX_CONTIGUOUS)
        return failure(EFBIG, "the record at offset %#llx is larger than the limit of 1 GiB",
                       (unsigned long long)byte_stream_offset(stream));

    if (UNLIKELY(stream->skipped))
        TRY(resume_after_skip(stream));
    while (byte_stream_left(stream) < wanted) {
        if (stream->end_offset >= stream->limit)
            return 0;
        int result = read_more(stream, wanted);
        if (result <= 0)
            return result;
    }
    return 1;
}

/* COMPRESSED records are pieces of one zstd stream, cut anywhere. */
static ssize_t decompress(struct byte_stream *stream, void *to, size_t room)
{
    struct decompressor *decompressor = CONTAINER_OF(stream, struct decompressor, output);
    ZSTD_inBuffer input = {decompressor->input, decompressor->input_size, 0};
    ZSTD_outBuffer output = {to, room, 0};

    /* zstd may hold output back from input that it has taken, so it is asked once more. */
    while (decompressor->input && output.pos == 0) {
        size_t result = ZSTD_decompressStream(decompressor->zstd, &output, &input);
        if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
            return out_of_memory();
        if (ZSTD_isError(result))
            return failure(EBADMSG, "cannot decompress: %s", ZSTD_getErrorName(result));

        bool is_dry = input.pos == input.size && output.pos < output.size;
        decompressor->input = is_dry ? NULL : (const uint8_t *)input.src + input.pos;
        decompressor->input_size = input.size - input.pos;
    }
    return (ssize_t)output.pos;
}

void decompressor_release(struct decompressor *decompressor)
{
    byte_stream_release(&decompressor->output);
    ZSTD_freeDCtx(TAKE(decompressor->zstd));
    decompressor->input = NULL;
}

int decompressor_feed(struct decompressor *decompressor, const struct record *record)
{
    if (!decompressor->zstd && !(decompressor->zstd = ZSTD_createDCtx()))
        return out_of_memory();

    /* The second version says how much of its body is not padding. */
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    uint64_t size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body);
    const uint8_t *input = cursor_take(&body, size);
    if (body.overrun)
        return failure(EBADMSG, "a compressed record is shorter than it says");

    decompressor->output.read = decompress;
    decompressor->input = size ? input : NULL;
    decompressor->input_size = size;
    return 0;
}

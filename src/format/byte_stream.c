#include "format/byte_stream.h"

enum {
    WINDOW_SIZE = 2 << 20,
    BUFFER_SIZE = 512 << 10,
};

static ssize_t checked_read(ssize_t size)
{
    return size < 0 ? failure_errno("cannot read it") : size;
}

static ssize_t read_file(struct byte_stream *stream, void *to, size_t room)
{
    return checked_read(TEMP_FAILURE_RETRY(pread(stream->fd, to, room, (off_t)stream->end_offset)));
}

static ssize_t read_pipe(struct byte_stream *stream, void *to, size_t room)
{
    return checked_read(TEMP_FAILURE_RETRY(read(stream->fd, to, room)));
}

struct byte_stream byte_stream_of_file(int fd, uint64_t offset, uint64_t limit, bool writable,
                                       struct chunk **spent_list)
{
    return (struct byte_stream){.spent_list = spent_list,
                                .end_offset = offset,
                                .limit = limit,
                                .read = writable ? read_file : NULL,
                                .fd = fd};
}

struct byte_stream byte_stream_of_pipe(int fd, struct chunk **spent_list)
{
    return (struct byte_stream){
        .spent_list = spent_list, .limit = UINT64_MAX, .read = read_pipe, .fd = fd};
}

void byte_stream_release(struct byte_stream *stream)
{
    chunk_drop(TAKE(stream->chunk));
    stream->next = stream->end = NULL;
}

static int map_window(struct byte_stream *stream, uint64_t wanted)
{
    uint64_t offset = byte_stream_offset(stream);
    uint64_t start = offset & ~((uint64_t)sysconf(_SC_PAGESIZE) - 1);
    uint64_t end = MIN(align_up(offset + wanted, WINDOW_SIZE), stream->limit);
    struct chunk *chunk;

    TRY(chunk_map(stream->fd, start, end - start, stream->spent_list, &chunk));
    chunk_enlist(chunk, start, stream->live_list);
    chunk_drop(stream->chunk);
    stream->chunk = chunk;
    stream->next = chunk->bytes + (offset - start);
    stream->end = chunk->bytes + chunk->size;
    stream->end_offset = end;
    return 1;
}

/* The size follows the bytes that have arrived, never the number that a record claims. */
static int start_buffer(struct byte_stream *stream)
{
    size_t carried = byte_stream_left(stream);
    struct chunk *chunk;

    TRY(chunk_allocate(MAX(BUFFER_SIZE, 2 * carried), stream->spent_list, &chunk));
    chunk_enlist(chunk, byte_stream_offset(stream), stream->live_list);
    if (carried)
        memcpy(chunk->bytes, stream->next, carried);
    chunk_drop(stream->chunk);
    stream->chunk = chunk;
    stream->next = chunk->bytes;
    stream->end = chunk->bytes + carried;
    return 0;
}

static int read_more(struct byte_stream *stream)
{
    if (!stream->chunk || stream->end == stream->chunk->bytes + stream->chunk->size)
        TRY(start_buffer(stream));

    size_t room = (size_t)(stream->chunk->bytes + stream->chunk->size - stream->end);
    ssize_t size = stream->read(stream, stream->end, MIN(room, stream->limit - stream->end_offset));
    if (size <= 0)
        return (int)size;
    stream->end += size;
    stream->end_offset += (uint64_t)size;
    return 1;
}

int byte_stream_fill(struct byte_stream *stream, uint64_t wanted)
{
    if (wanted > BYTE_STREAM_MAX_CONTIGUOUS)
        return failure(EFBIG, "the record at offset %#llx is larger than the limit of 1 GiB",
                       (unsigned long long)byte_stream_offset(stream));

    while (byte_stream_left(stream) < wanted) {
        if (stream->end_offset >= stream->limit)
            return 0;
        int result = stream->read ? read_more(stream) : map_window(stream, wanted);
        if (result <= 0)
            return result;
    }
    return 1;
}

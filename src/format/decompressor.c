/* The records inside COMPRESSED records. These are pieces of one zstd stream, cut anywhere. */
#include "base/cursor.h"
#include "format/byte_stream.h"

#include <zstd.h>
#include <zstd_errors.h>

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

#include "views/export/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    WITH_GZIP_HEADER = 16,
    DEFAULT_MEMORY_LEVEL = 8,
    INPUT_STEP = 1 << 30, /* zlib counts in 32 bits */
    OUTPUT_STEP = 1 << 16,
};

static int compress_all(z_stream *stream, size_t left, const struct sink *sink)
{
    uint8_t output[OUTPUT_STEP];

    for (int status = Z_OK; status != Z_STREAM_END;) {
        if (!stream->avail_in) {
            stream->avail_in = (uInt)MIN(left, INPUT_STEP);
            left -= stream->avail_in;
        }
        stream->next_out = output;
        stream->avail_out = sizeof(output);
        status = deflate(stream, left ? Z_NO_FLUSH : Z_FINISH);
        size_t size = sizeof(output) - stream->avail_out;
        stream->next_out = NULL;
        if (status != Z_OK && status != Z_STREAM_END)
            return failure(EIO, "cannot compress: %s", zError(status));
        TRY(sink->write(sink->context, output, size));
    }
    return 0;
}

int gzip_write(const struct text *text, const struct sink *sink)
{
    z_stream stream = {.next_in = (const Bytef *)text->bytes};

    TRY(text_status(text));
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER,
                     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return out_of_memory();
    int result = compress_all(&stream, text->size, sink);
    deflateEnd(&stream);
    return result;
}

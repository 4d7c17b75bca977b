#include "format/compressor.h"

#include "format/encode.h"

#include <zstd.h>

enum {
    PIECE_SIZE = 65000, /* fits in one record even if it does not shrink */
    /* perf unpacks each record into a buffer of the size that the feature gives. */
    UNPACKING_BUFFER_SIZE = 128 << 10,
    METHOD_ZSTD = 1,
};

int compressor_init(struct compressor *compressor, unsigned level)
{
    *compressor = (struct compressor){.level = level};
    if (level > COMPRESSION_MAX_LEVEL)
        return failure(ERANGE, "the highest compression level is %d", COMPRESSION_MAX_LEVEL);
    if (!(compressor->zstd = ZSTD_createCCtx()))
        return out_of_memory();
    ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_compressionLevel, (int)level);
    return 0;
}

void compressor_release(struct compressor *compressor)
{
    ZSTD_freeCCtx(TAKE(compressor->zstd));
    text_release(&compressor->waiting);
}

int compressor_flush(struct compressor *compressor, struct text *out)
{
    ZSTD_inBuffer piece = {compressor->waiting.bytes, compressor->waiting.size, 0};

    TRY(text_status(&compressor->waiting));
    compressor->waiting.size = 0;
    if (!piece.size)
        return 0;

    struct record *record = (struct record *)text_reserve(out, RECORD_MAX_SIZE);
    if (!record)
        return out_of_memory();

    ZSTD_outBuffer body = {record->body, RECORD_MAX_SIZE - sizeof(*record), 0};
    size_t left = ZSTD_compressStream2(compressor->zstd, &body, &piece, ZSTD_e_flush);
    if (left)
        return failure(EIO, "cannot compress: %s",
                       ZSTD_isError(left) ? ZSTD_getErrorName(left) : "the data grew");

    *record = (struct record){RECORD_COMPRESSED, 0, sizeof(*record) + body.pos};
    out->size += record->size;
    compressor->bytes_in += piece.size;
    compressor->bytes_out += record->size;
    return 0;
}

int compressor_add(struct compressor *compressor, const void *bytes, size_t size, struct text *out)
{
    struct text *waiting = &compressor->waiting;

    for (struct cursor input = cursor_over(bytes, size, false); cursor_left(&input);) {
        size_t taken = MIN(cursor_left(&input), PIECE_SIZE - waiting->size);
        text_add_bytes(waiting, cursor_take(&input, taken), taken);
        if (waiting->size == PIECE_SIZE)
            TRY(compressor_flush(compressor, out));
    }
    return text_status(waiting);
}

void compressor_describe(const struct compressor *compressor, struct text *out)
{
    uint64_t packed = compressor->bytes_out;

    encode_u32(out, 0); /* version */
    encode_u32(out, METHOD_ZSTD);
    encode_u32(out, compressor->level);
    encode_u32(out, packed ? (compressor->bytes_in + packed / 2) / packed : 0);
    encode_u32(out, UNPACKING_BUFFER_SIZE);
}

/* The records inside COMPRESSED records. These are pieces of one zstd stream, cut anywhere. */
#pragma once

#include "format/byte_stream.h"
#include "format/records.h"

struct decompressor {
    struct byte_stream output; /* runs dry when what was fed is used up */
    struct ZSTD_DCtx_s *zstd;
    const uint8_t *input;
    size_t input_size;
};

struct decompressor decompressor_make(struct chunk **spent_list);
void decompressor_release(struct decompressor *decompressor);

/* The record stays in place until the output has run dry. */
MUST_CHECK int decompressor_feed(struct decompressor *decompressor, const struct record *record);

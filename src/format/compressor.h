/* Packs records into COMPRESSED records, which are pieces of one zstd stream. */
#pragma once

#include "base/text.h"

enum {
    COMPRESSION_MAX_LEVEL = 22
};

/* A zeroed one can be released. */
struct compressor {
    struct ZSTD_CCtx_s *zstd;
    unsigned level;
    struct text waiting; /* less than a piece */
    uint64_t bytes_in;
    uint64_t bytes_out;
};

MUST_CHECK int compressor_init(struct compressor *compressor, unsigned level);
void compressor_release(struct compressor *compressor);

/* Takes any part of a run of records, and adds to `out` the COMPRESSED records that are full. */
MUST_CHECK int compressor_add(struct compressor *compressor, const void *bytes, size_t size,
                              struct text *out);
MUST_CHECK int compressor_flush(struct compressor *compressor, struct text *out);

/* FEATURE_COMPRESSED. */
void compressor_describe(const struct compressor *compressor, struct text *out);

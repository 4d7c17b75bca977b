/* What all commands that write a recording have in common. */
#pragma once

#include "cli/flags.h"

/* Into an unsigned. */
int store_compression_level(void *field, struct flag_use use);

#define COMPRESSION_FLAG(offset)                                                        \
    {                                                                                   \
        'z', "compression-level", VALUE_ATTACHED, "N", store_compression_level, offset, \
            "compress with zstd, from 1 (the default and fastest) to 22"                \
    }

/* For want of -o: "-" if standard output is a pipe, which a note then says, or else `path`. */
const char *output_default(const char *path);

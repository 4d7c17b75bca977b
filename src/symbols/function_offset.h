/* From the name of a function to its place in an ELF file, for a probe. */
#pragma once

#include "base/error.h"

/*
 * The file offset of `distance` bytes into the one function called `name`, which may be mangled,
 * demangled, or demangled with its parameters.
 */
MUST_CHECK int function_offset(const char *path, const char *name, uint64_t distance,
                               uint64_t *offset);

struct function_extent {
    uint64_t start;
    uint64_t size;
};

/* The same function's first byte, and its size. */
MUST_CHECK int function_extent(const char *path, const char *name, struct function_extent *extent);

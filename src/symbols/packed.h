/* ELF files that are compressed as a whole: kernel modules, and MiniDebugInfo. */
#pragma once

#include "symbols/image.h"

/* Unpacks xz or zstd. Leaves `elf` NULL if the bytes are neither, or damaged. */
MUST_CHECK int image_open_packed(const void *bytes, size_t size, struct image *image);

/* The same for a file. */
MUST_CHECK int image_open_packed_path(const char *path, struct image *image);

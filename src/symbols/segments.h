/* Where the linker put each part of an ELF file. */
#pragma once

#include "base/vec.h"

#include <libelf.h>

struct segment {
    uint64_t offset;
    uint64_t address;
    uint64_t size;
};

struct segments {
    VEC(struct segment) loaded;
};

MUST_CHECK int segments_read(Elf *elf, struct segments *segments);

/* The one that holds a link address, or NULL. */
const struct segment *segments_find_linked(const struct segments *segments, uint64_t address);

/* Returns false, and leaves `address` alone, if no segment holds the offset. */
bool segments_find_address(const struct segments *segments, uint64_t offset, uint64_t *address);

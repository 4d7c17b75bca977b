/*
 * ELF files that are mapped straight out of another file, as from an uncompressed zip, an APK or a
 * tar file. To be mapped, one has to start on a page, so it is found without knowing the format.
 */
#pragma once

#include "symbols/binary.h"

/* All are offsets in the whole file. The answer holds for any mapping that starts in the code. */
struct container_member {
    uint64_t start;
    uint64_t code_start;
    uint64_t code_end;
};

static inline bool container_member_has_code_at(const struct container_member *member,
                                                uint64_t offset)
{
    return offset >= member->code_start && offset < member->code_end;
}

/*
 * Yields where the ELF file starts whose code is mapped from `offset` of the binary's file. That is
 * 0 for a plain ELF file, and if there is none. Fails only for want of memory.
 */
MUST_CHECK int container_find_member(const struct binary_spec *spec,
                                     const struct symbol_options *options, uint64_t offset,
                                     struct container_member *member);

/* The changes that the kernel made to its code, from TEXT_POKE records, in order of time. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "format/records.h"

/* A zeroed one is empty. Any thread may read it once it is complete. */
struct code_patches {
    VEC(struct code_patch) list; /* a change is in it once for each line that it touches */
    struct map newest;           /* by line of code, a position in the list plus one */
};

/* The record outlives the patches. */
MUST_CHECK int code_patches_add(struct code_patches *patches, const struct record *record);
void code_patches_release(struct code_patches *patches);

/*
 * Makes `known` bytes from a file what they were when the list had `count` items. Returns how many
 * there are now, up to `size`, since the kernel also writes code that no file has.
 */
size_t code_patches_apply(const struct code_patches *patches, size_t count, uint64_t address,
                          uint8_t *bytes, size_t known, size_t size);

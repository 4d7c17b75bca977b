/*
 * The mappings of a process or of the kernel at one moment. Whoever holds a space sees it
 * unchanged: a change to a shared one makes a new version, which shares all but O(log n) of its
 * tree with the old. Any thread may look up; all else is for the one that changes the machine.
 */
#pragma once

#include "base/map.h"
#include "machine/code_patches.h"
#include "symbols/binary.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* of `start`, in the binary */
    struct binary *binary;

    /* Other processes may have the same pages. Those count from `origin` in their file or segment.
     */
    bool is_shared;
    uint64_t origin;
};

/* It has no binary yet, and ends with the address space at the latest. */
static inline struct mapping mapping_with_size(uint64_t start, uint64_t size, uint64_t offset)
{
    return (struct mapping){start, start + MIN(size, UINT64_MAX - start), offset, NULL};
}

enum {
    JIT_LAYERS = 3
};

/* Says what is in the anonymous mappings. A parent's holds as of the fork. */
struct jit_layer {
    struct binary *dump; /* may be NULL */
    uint64_t forked_at;  /* 0 in the process's own */
};

struct address_space {
    struct mapping_node *root;
    const struct code_patches *patches; /* only the kernel's has any, and only with a trace */
    size_t patch_count;                 /* of those that have been made by now */
    struct jit_layer jit[JIT_LAYERS];   /* its own, its parent's, and so on */
    unsigned holders;

    /* Two tags for caches, drawn from one counter. */
    uint64_t lineage; /* changes when a mapped address changes its meaning */
    uint64_t version; /* changes with every mapping */
};

/* A space with the mappings of `parent`, which may be NULL. `tags` is the counter. */
MUST_CHECK int address_space_new(const struct address_space *parent, uint64_t *tags,
                                 struct address_space **space);

static inline struct address_space *address_space_hold(struct address_space *space)
{
    space->holders++;
    return space;
}

/* `space` may be NULL. */
void address_space_drop(struct address_space *space);

/* Sets the process's own layer. address_space_new() copies none. */
MUST_CHECK int address_space_set_jit_dump(struct address_space **space, uint64_t *tags,
                                          struct binary *dump);

/* From now on its code has all that is in `patches` so far. */
MUST_CHECK int address_space_patch(struct address_space **space, uint64_t *tags,
                                   const struct code_patches *patches);

/* Replaces whatever the mapping overlaps. One without a binary only clears its range. */
MUST_CHECK int address_space_map(struct address_space **space, uint64_t *tags,
                                 const struct mapping *mapping);

/* Copies up to `size` bytes of code. Returns how many, which is 0 if they cannot be had. */
MUST_CHECK int address_space_read(const struct address_space *space, uint64_t address,
                                  uint8_t *bytes, size_t size);

/* NULL if the address is not mapped. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* The first that ends above the address, or NULL. */
const struct mapping *address_space_find_above(const struct address_space *space, uint64_t address);

/* The last that starts at or below the address, or NULL. */
const struct mapping *address_space_find_below(const struct address_space *space, uint64_t address);

/* Gives each of its binaries `value` in the map. */
MUST_CHECK int address_space_list_binaries(const struct address_space *space, struct map *binaries,
                                           uint64_t value);

/* Turns the traced branches of one thread into slices that nest. */
#pragma once

#include "views/export/inventory.h"
#include "views/export/timeline.h"

enum {
    SLICES_MAX_DEPTH = 250 /* Perfetto's importer has had a limit of 255 */
};

struct open_slice {
    const struct listed_function *function;
    uint32_t call_depth;
};

/* A zeroed one has none open. */
struct slices {
    VEC(struct open_slice) open;
    bool was_too_deep;
};

/* What a branch does to the slices, in this order. */
struct slice_changes {
    size_t ended;
    size_t begun; /* these are the last of `open` */
};

MUST_CHECK int slices_follow(struct slices *slices, struct inventory *inventory,
                             const struct moment *branch, struct slice_changes *changes);

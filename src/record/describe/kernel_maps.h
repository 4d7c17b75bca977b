/* Where the kernel's code is. The kernel reports no mapping for itself or for its modules. */
#pragma once

#include "base/notify.h"
#include "format/encode.h"

/* Those that a recording has. A zeroed one has none, and never gets any. */
struct kernel_maps {
    VEC(struct kernel_map) list;
    const char *root;
    bool has_build_ids;
    char change_count[24]; /* of devices and modules, when the list was read */
};

/*
 * Adds an mmap record for the kernel and one for each module, or a note if their addresses are
 * hidden. `root` is the folder with proc and sys, and "" for the machine's own. It is not copied.
 */
MUST_CHECK int kernel_maps_encode(struct kernel_maps *maps, struct text *out,
                                  const struct event *event, const char *root, bool wants_build_ids,
                                  const struct notifier *notifier);

/* Adds one for each module that has been loaded since the last call. Cheap if there is none. */
MUST_CHECK int kernel_maps_encode_new(struct kernel_maps *maps, struct text *out,
                                      const struct event *event);
void kernel_maps_release(struct kernel_maps *maps);

/* Where the kernel's code is. The kernel reports no mapping for itself or for its modules. */
#pragma once

#include "base/notify.h"
#include "format/encode.h"

/*
 * Adds an mmap record for the kernel and one for each module, or a note if their addresses are
 * hidden. `root` is the folder with proc and sys, and "" for the machine's own.
 */
MUST_CHECK int kernel_maps_encode(struct text *out, const struct event *event, const char *root,
                                  const struct notifier *notifier);

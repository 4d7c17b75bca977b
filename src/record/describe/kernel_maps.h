/* Where the kernel's code is. The kernel reports no mapping for itself or for its modules. */
#pragma once

#include "base/notify.h"
#include "format/encode.h"

/*
 * Adds an mmap record for the kernel and one for each module, or a note if their addresses are
 * hidden. `proc` is where procfs is.
 */
MUST_CHECK int kernel_maps_encode(struct text *out, const struct event *event, const char *proc,
                                  const struct notifier *notifier);

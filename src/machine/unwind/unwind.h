/* Unwinds a sample's copy of the user stack with the call frame information of its binaries. */
#pragma once

#include "machine/delivery.h"

/*
 * Appends user frames until `frames` holds `max_frames`, and sets its `cut` unless the last is
 * the outermost. A marker stands where callers may be missing in between. As in perf, a caller's
 * address is its return address less one, so it lies in the call. `machine` is the EM_* of the
 * recording's kernel. Appends nothing for one it cannot unwind.
 */
MUST_CHECK int unwind_user_stack(const struct delivery *delivery, unsigned machine,
                                 size_t max_frames, struct frames *frames);

/*
 * A function that has not saved its link register leaves its caller out of a chain of frame
 * pointers. Yields that return address for the innermost user frame, or 0 if there is none to add.
 */
MUST_CHECK int unwind_leaf_caller(const struct delivery *delivery, unsigned machine,
                                  const struct frame *leaf, uint64_t *return_address);

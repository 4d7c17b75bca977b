/* Unwinds a sample's copy of the user stack with the call frame information of its binaries. */
#pragma once

#include "session/session.h"

/*
 * Appends user frames until `frames` holds `max_frames`, and sets its `cut` if the copy ended
 * before the stack did. As in perf, a caller's address is its return address less one, so it lies
 * in the call. `machine` is the EM_* of the recording's kernel. Appends nothing for one it cannot
 * unwind.
 */
MUST_CHECK int unwind_user_stack(const struct delivery *delivery, unsigned machine,
                                 size_t max_frames, struct frames *frames);

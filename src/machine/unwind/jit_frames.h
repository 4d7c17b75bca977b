/*
 * What is known of the frames of some JITs. Without it, an old return address in a frame's unused
 * slots looks like a caller that has no frame pointer, and their stacks would be full of gaps.
 */
#pragma once

#include "machine/unwind/walk.h"

enum jit_frame {
    JIT_FRAME_UNKNOWN,
    JIT_FRAME_CHAINED, /* all code that was called from it has a frame pointer of its own */
    JIT_FRAME_ALIGNED, /* likewise, and sp is a multiple of 16 wherever that code has a frame */
    JIT_FRAME_MIXED, /* code that it called may have none, but saves fp below its return address */
};

/* Returns what the frame at the fp of `here` is. It returns to `caller`. */
MUST_CHECK int jit_frame_at_fp(const struct walk *walk, const struct frame *here,
                               const struct frame *caller);

/* Puts an unwound stack in the form in which the kernel records one. */
#pragma once

#include "session/session.h"

/* A record holds this many even if each needs a marker. */
enum {
    CALL_CHAIN_MAX_FRAMES = 3000
};

typedef VEC(uint64_t) call_chain;

/*
 * Appends the user frames of `stack`. Their addresses stay as the unwinder gives them, a caller's
 * inside its call, so perf names them as it does those that it unwinds. PERF_CONTEXT_USER comes
 * before each frame that made no call, and twice for a gap. It also follows the last frame of a
 * stack that was cut: once if that was for its depth, and otherwise twice.
 */
MUST_CHECK int call_chain_add_user_frames(call_chain *chain, struct call_stack stack);

/* Finds the caller of a frame that has no rule, or one that led nowhere. */
#pragma once

#include "machine/unwind/walk.h"

/*
 * `here` is the last of the walk's frames. Returns 1 after moving it and the state to a caller,
 * with a gap appended if others may lie in between. Returns 0 when the walk is over and has its
 * result.
 */
MUST_CHECK int recover_caller(struct walk *walk, struct unwind_place *here);

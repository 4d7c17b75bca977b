/* Looks for return addresses in a stack copy, where many are left from old calls. */
#pragma once

#include "machine/unwind/walk.h"

/* So far above a frame its caller is looked for, which bounds the time for a sample. */
#define SEARCH_SIZE 4096

/* Returns 1 if the word points just past a call, or into code that cannot be read. */
MUST_CHECK int can_be_return_address(const struct walk *walk, uint64_t word);

/* Moves `slot` up to the next such word below `end`, and returns 1 if the copy has one. */
MUST_CHECK int find_return_slot(const struct walk *walk, uint64_t *slot, uint64_t end);

/*
 * Appends the outer frames that can be proved, and returns 1, or 0 if there are none. A gap comes
 * first with `has_gap`, or if they leave room for others, unless the innermost calls the last frame
 * by name. `known` is surely one of them, or NULL.
 */
MUST_CHECK int search_for_callers(struct walk *walk, const struct frame *known, bool has_gap);

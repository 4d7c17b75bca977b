/* Tells another library's want of memory from its other failures, which perk may pass over. */
#pragma once

#include "base/memory.h"

/* `has_failed` makes the call. errno alone would not do: malloc() can set it and still succeed. */
#define LACKED_MEMORY(has_failed) (errno = 0, (has_failed) && errno == ENOMEM)

/* Returns from the enclosing function in that case only. */
#define TRY_ALLOCATING(has_failed) TRY(LACKED_MEMORY(has_failed) ? out_of_memory() : 0)

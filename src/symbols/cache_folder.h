/* perk's folder under the user's cache. */
#pragma once

#include "base/compiler.h"

#include <limits.h>

/* The path of `name` in it. Returns false if the environment names no such folder. */
bool cache_path(const char *name, char path[PATH_MAX]);

/* Makes the folder that holds `path`, but not inside another user's, where sudo can lead. */
bool make_own_folder(char *path);

/* The size to which a variable of the environment limits one of its parts. */
MUST_CHECK int cache_read_cap(const char *variable, uint64_t usual, uint64_t *cap);

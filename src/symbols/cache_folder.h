/* perk's folder under the user's cache. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The path of `name` in it. Returns false if the environment names no such folder. */
bool cache_path(const char *name, char path[PATH_MAX]);

/* Makes the folder that holds `path`, but not inside another user's, where sudo can lead. */
bool make_own_folder(char *path);

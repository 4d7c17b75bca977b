/* Finds and lists plugins. Loading a library runs it, so none is loaded just for being there. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* Yields the path for a name without a slash, or the name itself if it is left to the loader. */
MUST_CHECK int plugin_find(const char *name, char path[PATH_MAX]);

MUST_CHECK int plugins_list(bool with_long_descriptions);

/* The places where files are kept by build-id. docs/reference/symbols.md gives the order of the
 * search. */
#pragma once

#include "symbols/image.h"

#include <limits.h>

/* The path of one of a binary's files in perf's cache. Returns false if there can be none. */
bool perf_cache_path(const struct build_id *build_id, const char *file, char path[PATH_MAX]);
bool perf_cache_folder(char path[PATH_MAX]);

/* The path of a file that `perf record --kcore` saved. Returns false if it is not there. */
bool kcore_folder_path(const struct symbol_options *options, const char *file, char path[PATH_MAX]);

/* Opens the file into which dwz moved what `debug` shares with others. `elf` is NULL without one.
 */
MUST_CHECK int image_open_shared_debug(const struct symbol_options *options,
                                       const struct image *debug, struct image *shared);

/* The path of the file in the client's cache, which the caller frees. NULL if there is none. */
char *debuginfod_fetch(const struct build_id *build_id, enum image_role role,
                       const struct notifier *notifier);

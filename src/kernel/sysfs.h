/* Small files and folders in which the kernel describes itself. */
#pragma once

#include "base/vec.h"

#include <sys/stat.h>

/* A zeroed one is empty. */
struct names {
    VEC(char *) list;
};

#define AUTO_NAMES CLEANUP(names_release)

/* Takes `name`, which is NULL if its allocation failed. */
MUST_CHECK int names_add(struct names *names, char *name);

/* Appends each part of `list`, even an empty one. */
MUST_CHECK int names_split(struct names *names, const char *list, const char *separators);

/* Also drops repeats. */
void names_sort(struct names *names);
void names_release(struct names *names);

/* Appends the entries of a folder, sorted. One that cannot be read has none. */
MUST_CHECK int folder_list(const char *path, bool only_folders, struct names *names);

/* Whether this process is in another pid namespace than the first. If so, yields its file. */
bool pid_namespace_find(struct stat *space);

/* $SYSFS_PATH, as in perf, or else /sys. */
const char *sysfs_root(void);

/*
 * Files and links that take their places in a folder together, once all are there. Until then they
 * wait in a hidden folder inside it. Nothing is written through a symbolic link.
 */
#pragma once

#include "base/error.h"
#include "base/intern.h"

/* A zeroed one can be released. Paths lead down from the folder, without dots or empty parts. */
struct staged_tree {
    char *waiting_room; /* its path */
    int folder_fd;
    int waiting_fd;
    struct intern_table paths; /* each waits under its id */
};

/* Makes the folder if need be. */
MUST_CHECK int staged_tree_open(struct staged_tree *tree, const char *folder);

/* Returns a descriptor to write to. As with the next two, a later one replaces one of its path. */
MUST_CHECK int staged_tree_add_file(struct staged_tree *tree, const char *path, mode_t mode);
MUST_CHECK int staged_tree_add_symbolic_link(struct staged_tree *tree, const char *path,
                                             const char *target);

/* `target` is the path of a file that was added. */
MUST_CHECK int staged_tree_add_hard_link(struct staged_tree *tree, const char *path,
                                         const char *target);

/* Makes the folders that the paths need, and fails if anything is in the way. */
MUST_CHECK int staged_tree_prepare(struct staged_tree *tree, bool may_replace);
MUST_CHECK int staged_tree_commit(struct staged_tree *tree);
void staged_tree_release(struct staged_tree *tree);

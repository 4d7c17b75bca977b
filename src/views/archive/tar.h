/* Reads the members of a tar file: ustar, with the long names and large sizes of GNU and pax. */
#pragma once

#include "base/file.h"

#include <limits.h>

enum tar_kind {
    TAR_FILE = '0',
    TAR_HARD_LINK = '1',
    TAR_SYMBOLIC_LINK = '2',
    TAR_FOLDER = '5',
};

/* Set the first two members, and zero the rest. */
struct tar_reader {
    /* Reads exactly `size` bytes, or fails. */
    int (*read)(void *context, void *bytes, size_t size);
    void *context;

    /* The current member. Its path and its target stay inside the folder of the archive. */
    char kind;
    bool is_executable;
    uint64_t size;
    char path[PATH_MAX];
    char target[PATH_MAX];
};

/* Returns 1, or 0 at the end. The caller takes a file's contents before it asks for the next. */
MUST_CHECK int tar_next(struct tar_reader *tar);
MUST_CHECK int tar_take_contents(struct tar_reader *tar, int fd);

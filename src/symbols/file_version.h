/* Tells a file from what it was before, and from its successors, without reading it. */
#pragma once

#include "symbols/binary.h"

#include <sys/stat.h>

struct file_version {
    struct identity identity; /* without a stamp */
    uint64_t size;
    uint64_t modified_at; /* by CLOCK_REALTIME. A writer can set it at will. */
    uint64_t changed_at;  /* this one it cannot, but chmod, rename and unlink move it too */
    uint64_t link_count;
};

/* Lacks the inode's generation. */
struct file_version file_version_from(const struct stat *status);
MUST_CHECK int file_version_of(int fd, struct file_version *version);

/* Whether `fd` is that file, and nothing has been written to it since. */
bool file_version_is_current(const struct file_version *version, int fd);

/* For fuzz targets that read their input by name, and print to nowhere. */
#pragma once

#include "base/file.h"

#include <stdio.h>
#include <sys/mman.h>

static inline int discard(void *context, const void *bytes, size_t size)
{
    (void)context;
    (void)bytes;
    (void)size;
    return 0;
}

/* Returns a descriptor, to be kept open for as long as `path` is used. */
static inline int file_in_memory(const uint8_t *bytes, size_t size, char path[static 32])
{
    int fd = memfd_create("input", 0);

    snprintf(path, 32, "/proc/self/fd/%d", fd);
    if (file_write_all(fd, bytes, size, path) < 0)
        abort();
    return fd;
}

/* The descriptors behind an input: a file, a pipe, or the files of a --threads folder. */
#pragma once

#include "base/memory.h"

struct input_file {
    int fd;        /* -1 when there is none */
    uint64_t size; /* of a regular file */
    uid_t owner;
    bool is_regular;
};

/* Opens `path`, or if that is NULL duplicates `fd`. Of a folder, the file with the header. */
MUST_CHECK int input_file_open(const char *path, int fd, struct input_file *file, int *folder_fd);

/* Opens a folder's data.INDEX. Returns 1, or 0 if there is none. */
MUST_CHECK int input_file_open_part(int folder_fd, unsigned index, struct input_file *file);

/* Returns a descriptor of an empty file without a name. */
MUST_CHECK int open_temporary_file(void);

/* Replaces a pipe with a nameless temporary file that holds `start` and the rest of the pipe. */
MUST_CHECK int input_file_spool(struct input_file *file, const void *start, size_t start_size);

void input_file_close(struct input_file *file);

/* The file, folder or pipe for a recording. An earlier one stays until recording has started. */
#pragma once

#include "base/file.h"

enum {
    KERNEL_FILE_KCORE,
    KERNEL_FILE_KALLSYMS,
    KERNEL_FILE_MODULES,
    KERNEL_FILE_COUNT
};

/* A zeroed one can be released. */
struct output {
    struct staged_file file;
    struct staged_file kernel_files[KERNEL_FILE_COUNT]; /* only in a folder */
    char *folder;                                       /* NULL unless it is one */
    bool is_stream;                                     /* a descriptor or a FIFO */
    bool is_stdout;                                     /* under any name */
    int fd;           /* stays open when the file takes its name */
    int discarded_fd; /* of the previous PATH.old, or -1 */
};

/* "-" is standard output. */
MUST_CHECK int output_open(struct output *output, const char *path);

/* A folder has the layout of `perf record --kcore`, and `file` is its data. */
MUST_CHECK int output_open_as(struct output *output, const char *path, bool is_folder);

/* Gives the file its name, and keeps the one that had it as PATH.old. */
MUST_CHECK int output_install(struct output *output);

/* The same for a whole recording, which is on disk before it displaces another. */
MUST_CHECK int output_install_finished(struct output *output);

void output_release(struct output *output);

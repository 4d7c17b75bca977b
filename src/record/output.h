/* The file that a recording goes to. An earlier one stays in place until recording has started. */
#pragma once

#include "base/file.h"

/* A zeroed one can be released. */
struct output {
    struct staged_file file;
    int fd;           /* stays open when the file takes its name */
    int discarded_fd; /* of the previous PATH.old, or -1 */
};

MUST_CHECK int output_open(struct output *output, const char *path);

/* Gives the file its name, and keeps the one that had it as PATH.old. */
MUST_CHECK int output_install(struct output *output);

void output_release(struct output *output);

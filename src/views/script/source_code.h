/* The lines of source files, for the field srccode. */
#pragma once

#include "machine/location.h"
#include "views/source_files.h"

/* A zeroed one is empty. */
struct source_files {
    struct source_cache cache;
    struct map last_lines; /* by thread */
};

void source_files_release(struct source_files *sources);

/* Adds a newline and the location's line, unless that is unknown or the thread's last again. */
MUST_CHECK int source_code_print(struct source_files *sources, int32_t tid,
                                 struct location *location, struct text *output);

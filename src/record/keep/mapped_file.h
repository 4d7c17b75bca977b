/* Opens the file behind a mapping, wherever the process has it and whatever took its name since. */
#pragma once

#include "symbols/binary.h"

struct mapped_place {
    pid_t pid;
    uint64_t start;
    uint64_t size;
};

/* Returns a descriptor, or -1 if the file is beyond reach. It is known by id, or by identity. */
int mapped_file_open_in_process(const struct binary_spec *spec, struct mapped_place place);

/* The same by its path alone, for when the process is gone. */
int mapped_file_open_here(const struct binary_spec *spec);

/*
 * Makes an ELF file of a library in a process's memory, for when its own file has been deleted and
 * only privilege could reach it. That has the code, the unwind rules and the names of exported
 * functions. Writable segments are the process's own data, and are left out.
 */
#pragma once

#include "record/keep/mapped_file.h"

/* Returns a descriptor of a file in memory. Fails with ENOENT if the library is not there. */
MUST_CHECK int loaded_image_open(const struct binary_spec *spec, struct mapped_place place);

/* The part after finding it: `memory` is read at the process's addresses, and `base` is the
 * header's. */
MUST_CHECK int loaded_image_rebuild(int memory, uint64_t base);

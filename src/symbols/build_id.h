/* Reading and comparing build-ids. */
#pragma once

#include "symbols/binary.h"

#include <libelf.h>

struct build_id_text {
    char digits[2 * sizeof(((struct build_id *)0)->bytes) + 1];
};

/* The size is 0 if there is none. A longer id is cut to 20 bytes, as perf does. */
struct build_id build_id_of_elf(Elf *elf);

/* Reads a file of bare notes, as /sys has for the kernel and each module. */
MUST_CHECK int build_id_of_notes(const char *path, struct build_id *build_id);

/* Allows for the padding in old recordings. An unknown id equals none. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);

struct build_id_text build_id_text(const struct build_id *build_id);

/* Whether the recording was made under this kernel: by its release, where ids cannot tell. */
bool is_running_release(const struct symbol_options *options);

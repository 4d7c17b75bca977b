/* A libdw handle for lines and inlined calls, opened with no more work than those need. */
#pragma once

#include "base/vec.h"
#include "symbols/image.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    struct image image;
    Dwarf *dwarf;
    VEC(void *) expanded; /* the contents of sections that were compressed */
};

/* Opens the DWARF in `file->image`. Leaves `dwarf` NULL if there is none, or it is damaged. */
MUST_CHECK int dwarf_file_begin(struct dwarf_file *file);
void dwarf_file_release(struct dwarf_file *file);

/*
 * When malloc fails, libdw can crash in its hash tables, which no guard catches. So under
 * 'ulimit -v', this is called before it, and fails unless there is room for what it may need.
 */
MUST_CHECK int dwarf_check_headroom(void);

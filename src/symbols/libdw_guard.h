/* Where libdw cannot allocate, it prints a message and exits. This makes that a failure. */
#pragma once

#include "base/lack_of_memory.h"

#include <elfutils/libdw.h>

/* Leaves `dwarf` NULL if the file has none. Use the handle only under libdw_guard(). */
MUST_CHECK int libdw_begin(Elf *elf, Dwarf **dwarf);

/*
 * When malloc fails, libdw can crash in its hash tables, which no guard catches. So under
 * 'ulimit -v', this is called before it, and fails unless there is room for what it may need.
 */
MUST_CHECK int dwarf_check_headroom(void);

/*
 * Returns what `work` does, or -ENOMEM, after which the handle is fit only to be freed. `work` can
 * be left at any call of libdw's, so it must hold nothing there that needs releasing.
 */
MUST_CHECK int libdw_guard(int (*work)(void *context), void *context);

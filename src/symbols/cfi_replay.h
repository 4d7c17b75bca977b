/*
 * Runs instructions on unknown values, to see where they leave a function's return address and its
 * caller's registers.
 */
#pragma once

#include "symbols/cfi.h"
#include "symbols/cfi_instruction.h"

/* Each fills in `row`, which has room for every register, and returns false if it cannot. */

/* The row for the first instruction of `path`, whose last one returns. */
bool cfi_row_before_exit(const struct unwind_machine *machine, const struct cfi_instruction *path,
                         size_t count, struct cfi_row *row);

/* The row for what follows `path`, which starts with the first instruction of a function. */
bool cfi_row_after_entry(const struct unwind_machine *machine, const struct cfi_instruction *path,
                         size_t count, bool may_use_fp, struct cfi_row *row);

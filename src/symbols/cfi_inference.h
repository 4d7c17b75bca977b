/* Works out the unwind rules that code lacks from its instructions. */
#pragma once

#include "symbols/cfi.h"

/*
 * Fills in `row`, which has room for every register, and returns 1, or returns 0 if the code does
 * not tell. `offset` is that of an instruction, or of the last byte of a call. `entry_point` is the
 * offset at which the binary starts as a program, or 0.
 */
MUST_CHECK int cfi_infer_row(struct binary *binary, const struct unwind_machine *machine,
                             enum cfi_source source, uint64_t offset, uint64_t entry_point,
                             struct cfi_row *row);

/* Returns 1 if branches and jumps lead from the instruction at `start` to that at `goal`. */
MUST_CHECK int cfi_find_way(struct binary *binary, const struct unwind_machine *machine,
                            uint64_t start, uint64_t goal);

/*
 * For `size` bytes of code that have one row, whose CFA is sp plus `depth`. Yields the end of the
 * first instruction that takes more stack all the same, or UINT64_MAX.
 */
MUST_CHECK int cfi_find_unruled_growth(struct binary *binary, const struct unwind_machine *machine,
                                       uint64_t start, uint64_t size, int64_t depth, uint64_t *end);

/*
 * As cfi_infer_row(), for the code through which a signal handler returns on x86-64, to which only
 * glibc gives rules. `machine` may be NULL.
 */
MUST_CHECK int cfi_infer_signal_return(struct binary *binary, const struct unwind_machine *machine,
                                       uint64_t offset, struct cfi_row *row);

/* Unwind rules from the table of functions that Go keeps for its own tracebacks. */
#pragma once

#include "symbols/cfi.h"
#include "symbols/go_table.h"

/* Fills in `row`, which has room for a rule. Returns false if the table does not know the address.
 */
bool cfi_find_go_row(const struct go_table *table, unsigned elf_machine, uint64_t address,
                     struct cfi_row *row);

/* The symbols of the kernel and its modules. */
#pragma once

#include "symbols/binary.h"
#include "symbols/symbol_table.h"

/* Each leaves the table empty if it has none to trust. An offset plus `bias` is its address. */
MUST_CHECK int kernel_symbols_load(struct binary *binary, struct symbol_table *table,
                                   uint64_t *bias);
MUST_CHECK int module_symbols_load(struct binary *binary, struct symbol_table *table,
                                   uint64_t *bias);

/* Whether this kernel or module is in memory now just as it was while recording. */
bool is_running_at_recorded_address(const struct binary_spec *spec,
                                    const struct symbol_options *options);

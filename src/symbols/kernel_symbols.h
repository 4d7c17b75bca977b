/* The symbols of the kernel and its modules. */
#pragma once

#include "symbols/binary.h"

/* Each sets the binary's symbols and their bias, and leaves them empty if it has none to trust. */
MUST_CHECK int kernel_symbols_load(struct binary *binary);
MUST_CHECK int module_symbols_load(struct binary *binary);

/* Whether this kernel or module is in memory now just as it was while recording. */
bool is_running_at_recorded_address(const struct binary_spec *spec,
                                    const struct symbol_options *options);

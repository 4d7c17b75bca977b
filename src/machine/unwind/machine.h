/* Takes a sample's registers into the terms of their architecture. */
#pragma once

#include "format/sample.h"
#include "symbols/cfi_machine.h"

/* NULL for an architecture that cannot be unwound. */
const struct unwind_machine *unwind_machine_of_sample(unsigned kernel_machine, uint64_t abi);

void unwind_machine_load(const struct unwind_machine *machine,
                         const struct sample_registers *sampled, struct cfi_registers *registers);

/* What the unwinder needs to know of each architecture. */
#pragma once

#include "format/sample.h"
#include "symbols/cfi_expression.h"

/* Registers go by their DWARF numbers. */
struct unwind_machine {
    uint16_t elf_machine;
    uint8_t word_size;
    uint8_t sp;
    uint8_t fp;
    uint8_t pc;
    uint8_t return_column;
    bool has_link_register; /* calls leave the return address in that column, not on the stack */
    bool signs_addresses;
    uint8_t sampled_count;
    uint8_t from_perf[CFI_REGISTER_COUNT]; /* by bit of sample_regs_user */
};

/* Each returns NULL for an architecture that cannot be unwound. */
const struct unwind_machine *unwind_machine_of_code(unsigned elf_machine);
const struct unwind_machine *unwind_machine_of_sample(unsigned kernel_machine, uint64_t abi);

void unwind_machine_load(const struct unwind_machine *machine,
                         const struct sample_registers *sampled, struct cfi_registers *registers);

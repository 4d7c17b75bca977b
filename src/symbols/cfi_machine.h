/* What unwinding needs to know of each architecture. */
#pragma once

#include "symbols/cfi_expression.h"

#include <elf.h>

enum {
    NO_REGISTER = UINT8_MAX
};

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

/* NULL for an architecture that cannot be unwound. */
const struct unwind_machine *unwind_machine_of_code(unsigned elf_machine);

/* How many bytes a call puts on the stack. */
static inline unsigned pushed_by_call(const struct unwind_machine *machine)
{
    return machine->has_link_register ? 0 : machine->word_size;
}

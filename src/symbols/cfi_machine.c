/* What unwinding needs to know of each architecture. */
#include "symbols/cfi.h"

/* Flags and the six segment registers. */
#define X86_UNUSED \
    NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER

/* perf's order on x86 is ax, bx, cx, dx, si, di, bp, sp, ip, those seven, and r8 to r15. */
static const struct unwind_machine machines[] = {
    {
        .elf_machine = EM_X86_64,
        .word_size = 8,
        .sp = 7,
        .fp = 6,
        .pc = 16,
        .return_column = 16,
        .sampled_count = 24,
        .from_perf = {0, 3, 2, 1, 4, 5, 6, 7, 16, X86_UNUSED, 8, 9, 10, 11, 12, 13, 14, 15},
    },
    {
        .elf_machine = EM_386,
        .word_size = 4,
        .sp = 4,
        .fp = 5,
        .pc = 8,
        .return_column = 8,
        .sampled_count = 9,
        .from_perf = {0, 3, 1, 2, 6, 7, 5, 4, 8},
    },
    {
        .elf_machine = EM_AARCH64,
        .word_size = 8,
        .sp = 31,
        .fp = 29,
        .pc = 32,
        .return_column = 30,
        .has_link_register = true,
        .signs_addresses = true,
        .sampled_count = 33,
        .from_perf = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                      17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
    },
};

const struct unwind_machine *unwind_machine_of_code(unsigned elf_machine)
{
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (machines[i].elf_machine == elf_machine)
            return &machines[i];
    return NULL;
}

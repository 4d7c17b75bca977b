#include "session/unwind/machine.h"

enum {
    NONE = UINT8_MAX
};

/* Flags and the six segment registers. */
#define X86_UNUSED NONE, NONE, NONE, NONE, NONE, NONE, NONE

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

const struct unwind_machine *unwind_machine_of_sample(unsigned kernel_machine, uint64_t abi)
{
    if (abi == PERF_SAMPLE_REGS_ABI_32 && (kernel_machine == EM_X86_64 || kernel_machine == EM_386))
        return unwind_machine_of_code(EM_386);
    return abi == PERF_SAMPLE_REGS_ABI_64 ? unwind_machine_of_code(kernel_machine) : NULL;
}

void unwind_machine_load(const struct unwind_machine *machine,
                         const struct sample_registers *sampled, struct cfi_registers *registers)
{
    uint64_t word_mask = UINT64_MAX >> (64 - 8 * machine->word_size);
    uint64_t bits = sampled->mask & ((UINT64_C(1) << machine->sampled_count) - 1);
    uint64_t known = 0;

    for (const unaligned_u64 *value = sampled->values; bits; bits &= bits - 1, value++) {
        unsigned number = machine->from_perf[__builtin_ctzll(bits)];
        if (number == NONE)
            continue;
        registers->values[number] = *value & word_mask;
        known |= UINT64_C(1) << number;
    }
    registers->known = known;
}

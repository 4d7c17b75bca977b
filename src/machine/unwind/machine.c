#include "machine/unwind/machine.h"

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
        if (number == NO_REGISTER)
            continue;
        registers->values[number] = *value & word_mask;
        known |= UINT64_C(1) << number;
    }
    registers->known = known;
}

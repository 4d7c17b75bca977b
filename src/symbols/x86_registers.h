/* From Zydis's names for registers to DWARF's numbers. */
#pragma once

#include "symbols/cfi_instruction.h"

#include <Zydis/Zydis.h>

/* Returns NO_REGISTER for all but a whole general register. */
static inline unsigned x86_dwarf_number(bool is_64_bit, ZydisRegister name)
{
    static const uint8_t in_64_bits[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    unsigned index = name - (is_64_bit ? ZYDIS_REGISTER_RAX : ZYDIS_REGISTER_EAX);

    if (is_64_bit)
        return index < COUNT_OF(in_64_bits) ? in_64_bits[index] : NO_REGISTER;
    return index < 8 ? index : NO_REGISTER;
}

#include "symbols/memory_operand.h"

#include "base/bits.h"
#include "base/cursor.h"
#include "build_options.h"

#include <elf.h>
#include <endian.h>

#if HAVE_ZYDIS
#include "symbols/x86_registers.h"

static bool moves_stack(ZydisInstructionCategory category)
{
    return category == ZYDIS_CATEGORY_PUSH || category == ZYDIS_CATEGORY_POP ||
           category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET;
}

static struct memory_operand describe_x86(bool is_64_bit, const ZydisDecodedOperandMem *memory,
                                          uint64_t next_address)
{
    unsigned base = x86_dwarf_number(is_64_bit, memory->base);
    uint64_t offset = (uint64_t)memory->disp.value;

    if (memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
        return (struct memory_operand){OPERAND_UNKNOWN};
    if (memory->base == ZYDIS_REGISTER_RIP)
        return (struct memory_operand){OPERAND_STATIC, .offset = next_address + offset};
    if (base != NO_REGISTER)
        return (struct memory_operand){OPERAND_BASED, base, offset,
                                       memory->index != ZYDIS_REGISTER_NONE};

    /* Beside an index, the address may be outside the array, as that of a[i - 1] is. */
    if (memory->base || memory->index)
        return (struct memory_operand){OPERAND_UNKNOWN};
    return (struct memory_operand){OPERAND_STATIC, .offset = is_64_bit ? offset : (uint32_t)offset};
}

static struct memory_operand decode_x86(bool is_64_bit, const uint8_t *bytes, size_t size,
                                        uint64_t address)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecodedInstruction decoded;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder,
                     is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)) ||
        decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
        return (struct memory_operand){OPERAND_UNKNOWN};
    if (moves_stack(decoded.meta.category))
        return (struct memory_operand){OPERAND_STACK};
    for (size_t i = 0; i < decoded.operand_count_visible; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operands[i].mem.type == ZYDIS_MEMOP_TYPE_MEM)
            return describe_x86(is_64_bit, &operands[i].mem, address + decoded.length);
    }
    return (struct memory_operand){OPERAND_UNKNOWN};
}
#endif

/* The classes of loads and stores, as the architecture's manual encodes them. */
static struct memory_operand decode_arm64(uint32_t word, uint64_t address)
{
    struct memory_operand operand = {OPERAND_BASED, word >> 5 & 31};
    bool is_vector = word >> 26 & 1;
    unsigned size = word >> 30;

    if ((word & 0x3b000000) == 0x18000000) /* a literal */
        return (struct memory_operand){OPERAND_STATIC,
                                       .offset = address + 4 * signed_bit_field(word, 5, 19)};
    if ((word & 0x3b000000) == 0x39000000) { /* a scaled offset */
        operand.offset = (word >> 10 & 0xfff) << (is_vector && word >> 23 & 1 ? 4 : size);
    } else if ((word & 0x3b200000) == 0x38000000) { /* an unscaled one, which may be added after */
        operand.offset = (word >> 10 & 3) == 1 ? 0 : signed_bit_field(word, 12, 9);
    } else if ((word & 0x3a000000) == 0x28000000 && (is_vector || size != 1)) { /* a pair */
        unsigned scale = 2 + (is_vector ? size : size / 2);
        operand.offset = (word >> 23 & 3) == 1 ? 0 : signed_bit_field(word, 15, 7) * (1 << scale);
    } else if ((word & 0x3b200400) == 0x38200000) { /* an index, or an atomic operation */
        operand.has_index = word >> 11 & 1;
    } else if ((word & 0x3f000000) != 0x08000000) { /* exclusive or ordered */
        operand.kind = OPERAND_UNKNOWN;
    }
    return operand;
}

struct memory_operand memory_operand_decode(unsigned machine, const uint8_t *bytes, size_t size,
                                            uint64_t address)
{
    if (machine == EM_AARCH64 && size >= sizeof(uint32_t))
        return decode_arm64(le32toh(load_u32(bytes)), address);
#if HAVE_ZYDIS
    if (machine == EM_X86_64 || machine == EM_386)
        return decode_x86(machine == EM_X86_64, bytes, size, address);
#endif
    return (struct memory_operand){OPERAND_UNKNOWN};
}

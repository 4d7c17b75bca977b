/*
 * Functions that are nothing but a jump to another, on x86 and arm64. That is what gcc leaves of
 * one that it folds, if its address has to differ from its twin's.
 */
#include "symbols/binary_internal.h"
#include "symbols/cfi_instruction.h"

enum {
    LANDING_PAD_SIZE = 4,
    MAX_FORWARDER_SIZE = LANDING_PAD_SIZE + 5,

    X86_JUMP_8 = 0xeb,
    X86_JUMP_32 = 0xe9,
    ARM64_BRANCH = 5, /* in the top 6 bits */
};

/* endbr64, endbr32 or bti c. */
static bool is_landing_pad(const uint8_t *code)
{
    uint32_t word = little_endian_u32(code);
    return word == 0xfa1e0ff3 || word == 0xfb1e0ff3 || word == 0xd503245f;
}

static bool has_size_of_jump(unsigned machine, uint32_t size)
{
    if (machine == EM_AARCH64)
        return size == 4;
    return (machine == EM_X86_64 || machine == EM_386) && (size == 2 || size == 5);
}

/* Returns the target of the one instruction that ends at `end`, or 0 if it is no jump. */
static uint64_t decode_jump(unsigned machine, const uint8_t *code, uint32_t size, uint64_t end)
{
    if (!has_size_of_jump(machine, size))
        return 0;
    if (machine == EM_AARCH64) {
        uint32_t word = little_endian_u32(code);
        return word >> 26 == ARM64_BRANCH ? end - size + (uint64_t)((int32_t)(word << 6) >> 4) : 0;
    }
    if (size == 2)
        return code[0] == X86_JUMP_8 ? end + (uint64_t)(int8_t)code[1] : 0;
    return code[0] == X86_JUMP_32 ? end + (uint64_t)(int32_t)little_endian_u32(code + 1) : 0;
}

/* Returns 0 unless the function is only a jump. */
static uint64_t find_target(const struct binary *binary, struct file_copy *file, unsigned machine,
                            const struct symbol_entry *entry)
{
    uint8_t code[MAX_FORWARDER_SIZE] = {0};

    if (!entry->is_function || (!has_size_of_jump(machine, entry->size) &&
                                !has_size_of_jump(machine, entry->size - LANDING_PAD_SIZE)))
        return 0;
    vec_each(segment, &binary->segments.loaded) {
        uint64_t position = entry->start - segment->address;
        if (position < segment->size &&
            file_copy_load(file, segment->offset + position, entry->size))
            memcpy(code, file_copy_bytes(file) + segment->offset + position, entry->size);
    }
    uint32_t pad = is_landing_pad(code) ? LANDING_PAD_SIZE : 0;
    return decode_jump(machine, code + pad, entry->size - pad, entry->start + entry->size);
}

int forwarders_find(struct binary *binary, struct file_copy *file, unsigned machine)
{
    AUTO_SYMBOL_BUILDER struct symbol_builder builder = {0};

    for (uint32_t i = 0; i < binary->symbols.count; i++) {
        uint64_t target = find_target(binary, file, machine, &binary->symbols.entries[i]);
        if (target)
            TRY(symbol_builder_add_range(&builder, target, 1, i));
    }
    return symbol_builder_finish(&builder, &binary->jumps);
}

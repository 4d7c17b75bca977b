/* What one instruction does to the stack and the flow, in the same terms for each architecture. */
#pragma once

#include "symbols/cfi.h"

#include <endian.h>

enum {
    CFI_MAX_INSTRUCTION_SIZE = 15
};

enum cfi_flow {
    CFI_FLOW_STOP, /* a trap, a jump to a computed address, or no instruction */
    CFI_FLOW_NEXT,
    CFI_FLOW_BRANCH, /* to the target, or to the next */
    CFI_FLOW_JUMP,
    CFI_FLOW_CALL,
    CFI_FLOW_RETURN, /* or a tail call. Its moves leave the return address in the return column. */
};

enum cfi_move_kind {
    MOVE_ADD,   /* value = base + offset */
    MOVE_LOAD,  /* value = memory[base + offset] */
    MOVE_STORE, /* memory[base + offset] = value */
};

/* Registers go by their DWARF numbers. NO_REGISTER stands for a value that is not followed. */
struct cfi_move {
    uint8_t kind;
    uint8_t value;
    uint8_t base;
    int32_t offset;
};

struct cfi_instruction {
    uint8_t size;
    uint8_t flow;
    uint8_t move_count;
    int32_t distance; /* from its own start to its target, or 0 for an indirect call */
    struct cfi_move moves[3];
    uint64_t spoiled; /* a bit for each register that it changes in some other way */
};

static inline void cfi_add_move(struct cfi_instruction *instruction, enum cfi_move_kind kind,
                                unsigned value, unsigned base, int64_t offset)
{
    instruction->moves[instruction->move_count++] =
        (struct cfi_move){(uint8_t)kind, (uint8_t)value, (uint8_t)base, (int32_t)offset};
}

/* Instructions are in this order on all of these architectures. */
static inline uint32_t little_endian_u32(const uint8_t *bytes)
{
    return le32toh(load_u32(bytes));
}

/* Reads four bytes. */
struct cfi_instruction cfi_decode_arm64(const uint8_t *bytes);

/* Without Zydis, every instruction is a CFI_FLOW_STOP. */
struct cfi_instruction cfi_decode_x86(const struct unwind_machine *machine, const uint8_t *bytes,
                                      size_t size);

/* `bytes` has room for the longest instruction, and is zero after `size`. */
static inline struct cfi_instruction cfi_decode(const struct unwind_machine *machine,
                                                const uint8_t *bytes, size_t size)
{
    return machine->elf_machine == EM_AARCH64 ? cfi_decode_arm64(bytes)
                                              : cfi_decode_x86(machine, bytes, size);
}

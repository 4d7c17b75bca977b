/* The encodings are those of the Arm Architecture Reference Manual, part C4. */
#include "symbols/cfi_instruction.h"

#include "base/bits.h"

enum {
    IP0 = 16, /* and IP1, through which stubs and tail calls jump */
    IP1 = 17,
    LINK = 30,
    SP = 31, /* as a base; as a value it reads as zero */
};

static void spoil(struct cfi_instruction *instruction, unsigned number)
{
    instruction->spoiled |= UINT64_C(1) << number;
}

static void set_flow(struct cfi_instruction *instruction, enum cfi_flow flow, int32_t words)
{
    instruction->flow = (uint8_t)flow;
    instruction->distance = words * 4;
    if (flow == CFI_FLOW_CALL)
        spoil(instruction, LINK);
}

static void decode_branch(uint32_t word, struct cfi_instruction *instruction)
{
    unsigned target = bit_field(word, 5, 5);

    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        set_flow(instruction, word >> 31 ? CFI_FLOW_CALL : CFI_FLOW_JUMP,
                 signed_bit_field(word, 0, 26));
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        set_flow(instruction, CFI_FLOW_BRANCH, signed_bit_field(word, 5, 19)); /* b.cond, cbz */
    } else if ((word & 0x7e000000) == 0x36000000) {                            /* tbz */
        set_flow(instruction, CFI_FLOW_BRANCH, signed_bit_field(word, 5, 14));
    } else if ((word & 0xfefff000) == 0xd63f0000) { /* blr, with or without a signature */
        set_flow(instruction, CFI_FLOW_CALL, 0);
    } else if ((word & 0xfffffc1f) == 0xd65f0000) { /* ret */
        set_flow(instruction, CFI_FLOW_RETURN, 0);
        cfi_add_move(instruction, MOVE_ADD, LINK, target, 0);
    } else if ((word & 0xfffffbff) == 0xd65f0bff || /* retaa, retab; br */
               ((word & 0xfffffc1f) == 0xd61f0000 && (target == IP0 || target == IP1))) {
        set_flow(instruction, CFI_FLOW_RETURN, 0);
    } else if ((word & 0xfe000000) == 0xd6000000 || /* other jumps; traps other than svc */
               ((word & 0xff000000) == 0xd4000000 && (word & 0xffe0001f) != 0xd4000001)) {
        set_flow(instruction, CFI_FLOW_STOP, 0);
    }
}

struct access {
    bool is_pair;
    bool is_whole; /* of 64-bit general registers */
    bool writes_back;
    bool adds_after;
    int32_t offset;
};

static void add_access(uint32_t word, struct access access, struct cfi_instruction *instruction)
{
    unsigned base = bit_field(word, 5, 5);
    unsigned values[] = {bit_field(word, 0, 5), bit_field(word, 10, 5)};
    bool is_vector = bit_field(word, 26, 1);
    bool is_load = bit_field(word, 22, access.is_pair ? 1 : 2);

    for (unsigned i = 0; i <= access.is_pair && !is_vector; i++) {
        int32_t offset = (access.adds_after ? 0 : access.offset) + 8 * (int32_t)i;

        if (values[i] == SP)
            continue;
        if (access.is_whole)
            cfi_add_move(instruction, is_load ? MOVE_LOAD : MOVE_STORE, values[i], base, offset);
        else if (is_load)
            spoil(instruction, values[i]);
    }
    if (access.writes_back)
        cfi_add_move(instruction, MOVE_ADD, base, base, access.offset);
}

static void decode_access(uint32_t word, struct cfi_instruction *instruction)
{
    unsigned size = bit_field(word, 30, 2);
    bool is_whole = size == 3 && !bit_field(word, 23, 1);

    if ((word & 0x3a000000) == 0x28000000) { /* ldp, stp */
        unsigned mode = bit_field(word, 23, 2);
        int32_t scale = bit_field(word, 26, 1) ? 4 << size : 4 << (size >> 1);
        add_access(word,
                   (struct access){true, size == 2, mode & 1, mode == 1,
                                   signed_bit_field(word, 15, 7) * scale},
                   instruction);
    } else if ((word & 0x3b000000) == 0x39000000) { /* ldr, str */
        add_access(
            word,
            (struct access){.is_whole = is_whole, .offset = (int32_t)bit_field(word, 10, 12) * 8},
            instruction);
    } else if ((word & 0x3b200000) == 0x38000000) { /* ldur, stur, and with write-back */
        unsigned mode = bit_field(word, 10, 2);
        add_access(
            word,
            (struct access){false, is_whole, mode & 1, mode == 1, signed_bit_field(word, 12, 9)},
            instruction);
    } else if ((word & 0xbe800000) == 0x0c800000) { /* ld1, st1 and so on, with write-back */
        spoil(instruction, bit_field(word, 5, 5));
    } else {
        add_access(word, (struct access){0}, instruction);
    }
}

static void decode_arithmetic(uint32_t word, struct cfi_instruction *instruction)
{
    unsigned result = bit_field(word, 0, 5);

    if ((word & 0xbf800000) == 0x91000000) { /* add, sub */
        int64_t amount = bit_field(word, 10, 12) << (bit_field(word, 22, 1) * 12);
        cfi_add_move(instruction, MOVE_ADD, result, bit_field(word, 5, 5),
                     bit_field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && result != SP && bit_field(word, 16, 5) != SP) {
        cfi_add_move(instruction, MOVE_ADD, result, bit_field(word, 16, 5), 0); /* mov */
    } else if (result != SP || (word & 0x3fe00000) == 0x0b200000 || /* add, sub of a register */
               (word & 0x7f800000) == 0x12000000) {                 /* and */
        spoil(instruction, result);
    }
}

struct cfi_instruction cfi_decode_arm64(const uint8_t *bytes)
{
    struct cfi_instruction instruction = {.size = 4, .flow = CFI_FLOW_NEXT};
    uint32_t word = little_endian_u32(bytes);

    if ((word & 0x1c000000) == 0x14000000)
        decode_branch(word, &instruction);
    else if ((word & 0x0a000000) == 0x08000000)
        decode_access(word, &instruction);
    else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
        decode_arithmetic(word, &instruction);
    else if ((word & 0xffa0f81f) == 0x0420501f) /* addvl, addpl to sp */
        spoil(&instruction, SP);
    else if (word >> 16 == 0) /* udf */
        instruction.flow = CFI_FLOW_STOP;
    return instruction;
}

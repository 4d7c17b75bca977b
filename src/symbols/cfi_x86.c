#include "build_options.h"
#include "symbols/cfi_instruction.h"

#if HAVE_ZYDIS

#include "symbols/x86_registers.h"

struct decoding {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct cfi_instruction result;
    const struct unwind_machine *machine;
};

static unsigned dwarf_number(const struct decoding *decoding, ZydisRegister name)
{
    return x86_dwarf_number(decoding->machine->word_size == 8, name);
}

static unsigned register_of(const struct decoding *decoding, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(decoding, operand->reg.value)
                                                        : NO_REGISTER;
}

/* Returns NO_REGISTER unless the address is a register plus a constant. */
static unsigned base_of(const struct decoding *decoding, const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE
               ? dwarf_number(decoding, operand->mem.base)
               : NO_REGISTER;
}

static void add_push(struct decoding *decoding, unsigned value)
{
    const struct unwind_machine *machine = decoding->machine;

    cfi_add_move(&decoding->result, MOVE_STORE, value, machine->sp, -machine->word_size);
    cfi_add_move(&decoding->result, MOVE_ADD, machine->sp, machine->sp, -machine->word_size);
}

static void add_pop(struct decoding *decoding, unsigned value, int64_t more_bytes)
{
    cfi_add_move(&decoding->result, MOVE_LOAD, value, decoding->machine->sp, 0);
    if (value != decoding->machine->sp)
        cfi_add_move(&decoding->result, MOVE_ADD, decoding->machine->sp, decoding->machine->sp,
                     decoding->machine->word_size + more_bytes);
}

static bool add_copy(struct decoding *decoding)
{
    const ZydisDecodedOperand *to = &decoding->operands[0], *from = &decoding->operands[1];
    unsigned target = register_of(decoding, to), source = register_of(decoding, from);

    if (target != NO_REGISTER && from->type == ZYDIS_OPERAND_TYPE_MEMORY)
        cfi_add_move(&decoding->result,
                     decoding->decoded.mnemonic == ZYDIS_MNEMONIC_LEA ? MOVE_ADD : MOVE_LOAD,
                     target, base_of(decoding, from), from->mem.disp.value);
    else if (target != NO_REGISTER)
        cfi_add_move(&decoding->result, MOVE_ADD, target, source, 0);
    else if (source != NO_REGISTER && base_of(decoding, to) != NO_REGISTER)
        cfi_add_move(&decoding->result, MOVE_STORE, source, base_of(decoding, to),
                     to->mem.disp.value);
    return decoding->result.move_count;
}

/* Returns false if moves do not describe the instruction. */
static bool add_moves(struct decoding *decoding)
{
    const ZydisDecodedOperand *second = &decoding->operands[1];
    unsigned first = register_of(decoding, &decoding->operands[0]);
    ZydisMnemonic mnemonic = decoding->decoded.mnemonic;

    if (decoding->decoded.operand_width != 8 * decoding->machine->word_size)
        return false;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        add_push(decoding, mnemonic == ZYDIS_MNEMONIC_PUSH ? first : NO_REGISTER);
        return true;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        add_pop(decoding, mnemonic == ZYDIS_MNEMONIC_POP ? first : NO_REGISTER, 0);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        cfi_add_move(&decoding->result, MOVE_ADD, decoding->machine->sp, decoding->machine->fp, 0);
        add_pop(decoding, decoding->machine->fp, 0);
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (first == NO_REGISTER || second->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        cfi_add_move(&decoding->result, MOVE_ADD, first, first,
                     mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s : -second->imm.value.s);
        return true;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_LEA:
        return add_copy(decoding);
    default:
        return false;
    }
}

static void spoil_results(struct decoding *decoding)
{
    for (unsigned i = 0; i < decoding->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoding->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;

        unsigned number =
            dwarf_number(decoding, ZydisRegisterGetLargestEnclosing(decoding->decoded.machine_mode,
                                                                    operand->reg.value));
        if (number != NO_REGISTER)
            decoding->result.spoiled |= UINT64_C(1) << number;
    }
}

static enum cfi_flow find_flow(struct decoding *decoding)
{
    const ZydisDecodedInstruction *decoded = &decoding->decoded;
    const ZydisDecodedOperand *first = &decoding->operands[0];
    bool has_constant = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    bool is_direct = has_constant && first->imm.is_relative;

    if (is_direct)
        decoding->result.distance = (int32_t)(decoded->length + first->imm.value.s);
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        if (!is_direct || first->imm.value.s)
            return CFI_FLOW_CALL;
        add_push(decoding, NO_REGISTER); /* so that the code can pop its own address */
        return CFI_FLOW_NEXT;
    case ZYDIS_MNEMONIC_RET:
        add_pop(decoding, decoding->machine->return_column, has_constant ? first->imm.value.s : 0);
        return CFI_FLOW_RETURN;
    case ZYDIS_MNEMONIC_JMP:
        if (first->type != ZYDIS_OPERAND_TYPE_MEMORY || first->mem.base != ZYDIS_REGISTER_RIP)
            return is_direct ? CFI_FLOW_JUMP : CFI_FLOW_STOP;
        add_pop(decoding, decoding->machine->return_column, 0); /* a tail call through the GOT */
        return CFI_FLOW_RETURN;
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return CFI_FLOW_STOP;
    default:
        if (!add_moves(decoding))
            spoil_results(decoding);
        return is_direct ? CFI_FLOW_BRANCH : CFI_FLOW_NEXT;
    }
}

struct cfi_instruction cfi_decode_x86(const struct unwind_machine *machine, const uint8_t *bytes,
                                      size_t size)
{
    struct decoding decoding = {.machine = machine};
    bool is_64_bit = machine->word_size == 8;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder,
                     is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    if (ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&decoder, bytes, size, &decoding.decoded, decoding.operands))) {
        decoding.result.size = decoding.decoded.length;
        decoding.result.flow = (uint8_t)find_flow(&decoding);
    }
    return decoding.result;
}

#else

struct cfi_instruction cfi_decode_x86(const struct unwind_machine *machine, const uint8_t *bytes,
                                      size_t size)
{
    (void)machine, (void)bytes, (void)size;
    return (struct cfi_instruction){.flow = CFI_FLOW_STOP};
}

#endif

#include "decode/pt/instruction.h"

#include "build_options.h"
#include "decode/flow.h"

#if HAVE_ZYDIS

#include <Zydis/Zydis.h>

int instruction_check_support(void)
{
    return 0;
}

static const uint16_t far_transfer_flags[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    [ZYDIS_MNEMONIC_SYSCALL] = BRANCH_CALL | BRANCH_SYSCALL,
    [ZYDIS_MNEMONIC_SYSENTER] = BRANCH_CALL | BRANCH_SYSCALL,
    [ZYDIS_MNEMONIC_SYSRET] = BRANCH_RETURN | BRANCH_SYSCALL,
    [ZYDIS_MNEMONIC_SYSEXIT] = BRANCH_RETURN | BRANCH_SYSCALL,
    [ZYDIS_MNEMONIC_INT] = BRANCH_CALL | BRANCH_INTERRUPT,
    [ZYDIS_MNEMONIC_INT1] = BRANCH_CALL | BRANCH_INTERRUPT,
    [ZYDIS_MNEMONIC_INT3] = BRANCH_CALL | BRANCH_INTERRUPT,
    [ZYDIS_MNEMONIC_INTO] = BRANCH_CALL | BRANCH_INTERRUPT,
    [ZYDIS_MNEMONIC_IRET] = BRANCH_RETURN | BRANCH_INTERRUPT,
    [ZYDIS_MNEMONIC_IRETD] = BRANCH_RETURN | BRANCH_INTERRUPT,
    [ZYDIS_MNEMONIC_IRETQ] = BRANCH_RETURN | BRANCH_INTERRUPT,
    [ZYDIS_MNEMONIC_VMLAUNCH] = BRANCH_CALL | BRANCH_VM_ENTRY,
    [ZYDIS_MNEMONIC_VMRESUME] = BRANCH_CALL | BRANCH_VM_ENTRY,
};

static void classify(const ZydisDecodedInstruction *decoded, struct instruction *instruction)
{
    bool is_direct = decoded->raw.imm[0].is_relative;
    bool is_far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
    uint16_t flags = far_transfer_flags[decoded->mnemonic];
    enum transfer transfer = TRANSFER_INDIRECT;

    if (flags) {
        /* Nothing more to tell apart. */
    } else if (decoded->mnemonic == ZYDIS_MNEMONIC_CALL) {
        flags = BRANCH_CALL;
        transfer = is_far ? TRANSFER_INDIRECT : is_direct ? TRANSFER_CALL : TRANSFER_INDIRECT_CALL;
    } else if (decoded->mnemonic == ZYDIS_MNEMONIC_RET) {
        flags = BRANCH_RETURN;
        transfer = is_far ? TRANSFER_INDIRECT : TRANSFER_RETURN;
    } else if (decoded->mnemonic == ZYDIS_MNEMONIC_JMP) {
        transfer = is_direct ? TRANSFER_JUMP : TRANSFER_INDIRECT;
    } else if (is_direct && decoded->mnemonic != ZYDIS_MNEMONIC_XBEGIN) {
        flags = BRANCH_CONDITIONAL;
        transfer = TRANSFER_CONDITIONAL;
    } else {
        return;
    }
    instruction->transfer = (uint8_t)transfer;
    instruction->flags = flags | BRANCH_TAKEN;
}

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address, unsigned mode,
                        struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;

    /* ERETS and ERETU, which Zydis 4.0 does not know. */
    if (mode == 64 && size >= 4 && (bytes[0] | 1) == 0xf3 &&
        !memcmp(bytes + 1, "\x0f\x01\xca", 3)) {
        *instruction = (struct instruction){4, TRANSFER_INDIRECT,
                                            BRANCH_TAKEN | BRANCH_RETURN | BRANCH_INTERRUPT};
        return true;
    }
    if (mode == 64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (mode == 32)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded)))
        return false;

    uint64_t target = address + decoded.length + (uint64_t)decoded.raw.imm[0].value.s;
    *instruction =
        (struct instruction){decoded.length, .target = mode == 64 ? target : (uint32_t)target};
    classify(&decoded, instruction);
    return true;
}

#else

int instruction_check_support(void)
{
    return failure(ENOTSUP, "decoding Intel PT needs a perk built with Zydis; "
                            "--no-itrace reads the rest of the recording");
}

bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address, unsigned mode,
                        struct instruction *instruction)
{
    (void)bytes, (void)size, (void)address, (void)mode, (void)instruction;
    return false;
}

#endif

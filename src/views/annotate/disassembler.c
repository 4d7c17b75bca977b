#include "views/annotate/disassembler.h"

#include "base/bits.h"
#include "build_options.h"

#if HAVE_CAPSTONE
#include "base/shared_library.h"

#include <capstone/capstone.h>
#include <elf.h>
#if HAVE_ZYDIS
#include <Zydis/Zydis.h>
#endif

#if CS_API_MAJOR >= 6
#define CS_ARCH_ARM64 CS_ARCH_AARCH64
#endif

#define CAPSTONE_CALLS(X) \
    X(cs_open) X(cs_close) X(cs_option) X(cs_malloc) X(cs_free) X(cs_disasm_iter)
#define CAPSTONE_FILE SHARED_LIBRARY_FILE("libcapstone", CS_API_MAJOR)

SHARED_LIBRARY(capstone, CAPSTONE_FILE, CAPSTONE_CALLS)

enum {
    MNEMONIC_WIDTH = 6,
    ARM64_SIZE = 4,
};

struct disassembler {
    bool is_intel;
    csh handle;
    cs_insn *decoded; /* NULL until the engine is open */
    unsigned machine; /* that it is open for */
};

int disassembler_new(bool is_intel, struct disassembler **result)
{
    if (!capstone_load())
        return failure(ENOTSUP,
                       "annotating needs Capstone, and " CAPSTONE_FILE " cannot be loaded");
    *result = mem_copy(&(struct disassembler){.is_intel = is_intel}, sizeof(**result));
    return *result ? 0 : -ENOMEM;
}

static void close_engine(struct disassembler *disassembler)
{
    if (disassembler->decoded)
        capstone.cs_free(TAKE(disassembler->decoded), 1);
    if (disassembler->handle)
        capstone.cs_close(&disassembler->handle);
}

void disassembler_free(struct disassembler *disassembler)
{
    if (disassembler)
        close_engine(disassembler);
    free(disassembler);
}

static int open_engine(struct disassembler *disassembler, unsigned machine)
{
    bool is_x86 = machine != EM_AARCH64;
    cs_mode mode = !is_x86 ? CS_MODE_LITTLE_ENDIAN : machine == EM_386 ? CS_MODE_32 : CS_MODE_64;

    close_engine(disassembler);
    cs_err error =
        capstone.cs_open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64, mode, &disassembler->handle);
    if (error == CS_ERR_MEM)
        return out_of_memory();
    if (error)
        return failure(ENOTSUP, "this Capstone was built without the recorded architecture");
    if (is_x86) {
        capstone.cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
        capstone.cs_option(disassembler->handle, CS_OPT_SYNTAX,
                           disassembler->is_intel ? CS_OPT_SYNTAX_INTEL : CS_OPT_SYNTAX_ATT);
    }
    disassembler->machine = machine;
    disassembler->decoded = capstone.cs_malloc(disassembler->handle);
    return disassembler->decoded ? 0 : out_of_memory();
}

/* The target of a direct branch is its last operand. */
static void add_words(const cs_insn *decoded, const struct disassembled *instruction,
                      struct text *text)
{
    size_t length = strlen(decoded->op_str);

    text_add(text, decoded->mnemonic);
    if (length)
        text_add_repeated(text, ' ',
                          1 + MNEMONIC_WIDTH - MIN(strlen(decoded->mnemonic), MNEMONIC_WIDTH));
    while (instruction->reference == REFERS_TO_CODE && length && decoded->op_str[length - 1] != ' ')
        length--;
    text_add_bytes(text, decoded->op_str, length);
}

static bool is_in_group(const cs_insn *decoded, uint8_t group)
{
    return memchr(decoded->detail->groups, group, decoded->detail->groups_count);
}

static struct disassembled describe_x86(const cs_insn *decoded)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    struct disassembled instruction = {.size = decoded->size};

    if (is_in_group(decoded, CS_GRP_CALL))
        instruction.flow = FLOW_CALL;
    else if (is_in_group(decoded, CS_GRP_RET) || is_in_group(decoded, CS_GRP_IRET))
        instruction.flow = FLOW_RETURN;
    else if (is_in_group(decoded, CS_GRP_JUMP) || is_in_group(decoded, CS_GRP_BRANCH_RELATIVE))
        instruction.flow = FLOW_JUMP;

    bool is_branch = instruction.flow == FLOW_CALL || instruction.flow == FLOW_JUMP;
    for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
         operand++) {
        if (operand->type == X86_OP_IMM && is_branch && x86->op_count == 1) {
            instruction.reference = REFERS_TO_CODE;
            instruction.target = (uint64_t)operand->imm;
        } else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP &&
                   operand->mem.segment != X86_REG_GS && operand->mem.segment != X86_REG_FS) {
            instruction.reference = REFERS_TO_DATA;
            instruction.target = decoded->address + decoded->size + (uint64_t)operand->mem.disp;
        }
    }
    return instruction;
}

#if HAVE_ZYDIS
/*
 * Capstone 4 lacks many newer instructions, and takes some for older ones. Returns false if its
 * reading, which may be NULL, stands.
 */
static bool overrule_x86(const struct function_bytes *code, bool is_intel, const cs_insn *reading,
                         struct disassembled *instruction, struct text *text)
{
    static const uint8_t crowded_opcodes[] = {0x01, 0x1e, 0xae, 0xc7};
    bool is_long = code->machine == EM_X86_64;
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisFormatter formatter;
    char words[256];

    ZydisDecoderInit(&decoder, is_long ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_long ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, &context, code->bytes, code->size, &decoded)))
        return true;
    /* New instructions are often old ones with a prefix that once meant nothing. */
    bool is_reused = decoded.opcode_map == ZYDIS_OPCODE_MAP_0F && decoded.raw.prefix_count &&
                     memchr(crowded_opcodes, decoded.opcode, sizeof(crowded_opcodes));
    if (reading && reading->size == decoded.length && !is_reused &&
        decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_EVEX)
        return false;

    ZydisFormatterInit(&formatter,
                       is_intel ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands,
                                                 COUNT_OF(operands))) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                      decoded.operand_count_visible, words,
                                                      sizeof(words), code->address, NULL)))
        return true;

    text_add(text, words);
    instruction->size = decoded.length;
    for (size_t i = 0; i < decoded.operand_count_visible; i++) {
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operands[i].mem.base == ZYDIS_REGISTER_RIP) {
            instruction->reference = REFERS_TO_DATA;
            instruction->target = code->address + decoded.length + (uint64_t)decoded.raw.disp.value;
        }
    }
    return true;
}
#endif

/* The `width` bits from bit `low` on, as a signed number of instructions. */
static uint64_t arm64_distance(uint32_t word, unsigned low, unsigned width)
{
    return (uint64_t)signed_bit_field(word, low, width) * ARM64_SIZE;
}

/* By the encoding, since Capstone 4 does not know the branches that check pointers. */
static struct disassembled describe_arm64(uint32_t word, uint64_t address)
{
    static const struct operand_form {
        uint32_t mask, bits;
        enum line_flow flow;
        enum reference reference;
        uint8_t low, width;
    } forms[] = {
        {0xfc000000, 0x14000000, FLOW_JUMP, REFERS_TO_CODE, 0, 26}, /* b */
        {0xfc000000, 0x94000000, FLOW_CALL, REFERS_TO_CODE, 0, 26}, /* bl */
        {0xff000010, 0x54000000, FLOW_JUMP, REFERS_TO_CODE, 5, 19}, /* b.cond */
        {0x7e000000, 0x34000000, FLOW_JUMP, REFERS_TO_CODE, 5, 19}, /* cbz */
        {0x7e000000, 0x36000000, FLOW_JUMP, REFERS_TO_CODE, 5, 14}, /* tbz */
        {0x3b000000, 0x18000000, FLOW_NEXT, REFERS_TO_DATA, 5, 19}, /* ldr of a literal */
        {0xfeff0000, 0xd61f0000, FLOW_JUMP},                        /* br */
        {0xfeff0000, 0xd63f0000, FLOW_CALL},                        /* blr */
        {0xffff0000, 0xd65f0000, FLOW_RETURN},
    };

    for (const struct operand_form *form = forms; form < forms + COUNT_OF(forms); form++)
        if ((word & form->mask) == form->bits)
            return (struct disassembled){
                ARM64_SIZE, form->flow, form->reference,
                form->width ? address + arm64_distance(word, form->low, form->width) : 0};
    return (struct disassembled){.size = ARM64_SIZE};
}

int disassemble(struct disassembler *disassembler, const struct function_bytes *code,
                struct disassembled *instruction, struct text *text)
{
    struct function_bytes rest = *code;

    *instruction = (struct disassembled){0};
    if (!disassembler->decoded || disassembler->machine != code->machine)
        TRY(open_engine(disassembler, code->machine));
    bool is_known = capstone.cs_disasm_iter(disassembler->handle, &rest.bytes, &rest.size,
                                            &rest.address, disassembler->decoded);

    if (code->machine == EM_AARCH64 && code->size >= ARM64_SIZE) {
        uint32_t word = le32toh(load_u32(code->bytes));
        *instruction = describe_arm64(word, code->address);
        if (!is_known)
            text_printf(text, ".inst  0x%08x", word);
    } else if (code->machine != EM_AARCH64) {
#if HAVE_ZYDIS
        if (overrule_x86(code, disassembler->is_intel, is_known ? disassembler->decoded : NULL,
                         instruction, text))
            return 0;
#endif
        if (is_known)
            *instruction = describe_x86(disassembler->decoded);
    }
    if (is_known)
        add_words(disassembler->decoded, instruction, text);
    return 0;
}

#else

int disassembler_new(bool is_intel, struct disassembler **disassembler)
{
    (void)is_intel, (void)disassembler;
    return failure(ENOTSUP, "annotating needs a perk built with Capstone");
}

void disassembler_free(struct disassembler *disassembler)
{
    (void)disassembler;
}

int disassemble(struct disassembler *disassembler, const struct function_bytes *code,
                struct disassembled *instruction, struct text *text)
{
    (void)disassembler, (void)code, (void)instruction, (void)text;
    return -ENOTSUP;
}

#endif

#include "views/script/machine_code.h"

#include "build_options.h"

#include <elf.h>
#if HAVE_ZYDIS
#include <Zydis/Zydis.h>
#endif

int machine_code_check_support(const char *architecture, const char *field)
{
    if (*architecture && !starts_with(architecture, "x86") && !ends_with(architecture, "86"))
        return failure(ENOTSUP, "the field '%s' is for x86 code, and this recording is of %s",
                       field, architecture);
    return HAVE_ZYDIS ? 0 : failure(ENOTSUP, "the field '%s' needs a perk built with Zydis", field);
}

int machine_code_read(const struct frame *frame, const struct address_space *kernel,
                      const char *architecture, struct machine_code *code)
{
    const struct location_key *key = &frame->location->key;
    enum binary_kind kind = binary_spec(key->binary)->kind;
    uint8_t elf_class = ends_with(architecture, "86") ? ELFCLASS32 : ELFCLASS64;

    if (kind == BINARY_FILE || kind == BINARY_VDSO)
        TRY(binary_read_code(key->binary, EI_CLASS, &elf_class, 1));
    *code = (struct machine_code){frame->address, elf_class == ELFCLASS32 ? 32 : 64};

    int size = binary_read_code(key->binary, key->offset, code->bytes, sizeof(code->bytes));
    TRY(size);
    size_t known =
        code_patches_apply(kernel ? kernel->patches : NULL, kernel ? kernel->patch_count : 0,
                           code->address, code->bytes, (size_t)size, sizeof(code->bytes));
    instruction_decode(code->bytes, known, code->address, code->mode, &code->decoded);
    return 0;
}

void machine_code_add_bytes(const struct machine_code *code, struct text *text)
{
    static const char digits[] = "0123456789abcdef";

    text_add(text, "insn:");
    for (unsigned i = 0; i < code->decoded.length; i++)
        text_add_bytes(text,
                       (char[]){' ', digits[code->bytes[i] >> 4], digits[code->bytes[i] & 15]}, 3);
}

void machine_code_add_assembly(const struct machine_code *code, struct text *text)
{
#if HAVE_ZYDIS
    ZydisMachineMode mode =
        code->mode == 64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32;
    ZydisDisassembledInstruction result;

    if (ZYAN_SUCCESS(
            ZydisDisassembleATT(mode, code->address, code->bytes, code->decoded.length, &result))) {
        for (const char *letter = result.text; *letter; letter++)
            text_add_char(text,
                          (char)(*letter >= 'A' && *letter <= 'F' ? *letter + 'a' - 'A' : *letter));
        return;
    }
#endif
    machine_code_add_bytes(code, text);
}

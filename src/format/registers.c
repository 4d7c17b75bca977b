#include "format/registers.h"

#include "base/compiler.h"

#include <stdio.h>

struct register_name register_name(const char *architecture, unsigned number)
{
    static const char *const x86[] = {"AX", "BX",    "CX", "DX", "SI", "DI", "BP", "SP",
                                      "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS"};
    static const char *const arm64[] = {"lr", "sp", "pc"};
    enum {
        X86_FIRST_VECTOR = 32,
        ARM64_FIRST_NAMED = 30,
    };
    bool is_x86 =
        !*architecture || starts_with(architecture, "x86") || ends_with(architecture, "86");
    bool is_arm64 = starts_with(architecture, "aarch64") || starts_with(architecture, "arm64");
    struct register_name name;

    if (is_x86 && number < COUNT_OF(x86))
        snprintf(name.text, sizeof(name.text), "%s", x86[number]);
    else if (is_x86 && number < X86_FIRST_VECTOR)
        snprintf(name.text, sizeof(name.text), "R%u", number - 8);
    else if (is_x86)
        snprintf(name.text, sizeof(name.text), "XMM%u", (number - X86_FIRST_VECTOR) / 2);
    else if (is_arm64 && number - ARM64_FIRST_NAMED < COUNT_OF(arm64))
        snprintf(name.text, sizeof(name.text), "%s", arm64[number - ARM64_FIRST_NAMED]);
    else
        snprintf(name.text, sizeof(name.text), "%c%u", is_arm64 ? 'x' : 'r', number);
    return name;
}

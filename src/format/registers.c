#include "format/registers.h"

#include "base/compiler.h"

#include <stdio.h>

static struct register_name numbered(const char *prefix, unsigned number)
{
    struct register_name name;

    snprintf(name.text, sizeof(name.text), "%s%u", prefix, number);
    return name;
}

static struct register_name named(const char *const *names, size_t count, unsigned index)
{
    struct register_name name = {0};
    const char *text = index < count && names[index] ? names[index] : "unknown";

    memcpy(name.text, text, strlen(text));
    return name;
}

#define NAMED(index, ...) \
    named((const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__})), index)

static struct register_name x86_name(unsigned number)
{
    if (number < 16)
        return NAMED(number, "AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS",
                     "SS", "DS", "ES", "FS", "GS");
    return number < 32 ? numbered("R", number - 8) : numbered("XMM", (number - 32) / 2);
}

struct register_name register_name(const char *architecture, unsigned number)
{
    if (!*architecture || starts_with(architecture, "x86") || ends_with(architecture, "86"))
        return x86_name(number);
    if (starts_with(architecture, "aarch64") || starts_with(architecture, "arm64"))
        return number < 30 ? numbered("x", number)
                           : NAMED(number - 30, "lr", "sp", "pc", [16] = "vg");
    if (starts_with(architecture, "arm"))
        return number < 11 ? numbered("r", number)
                           : NAMED(number - 11, "fp", "ip", "sp", "lr", "pc");
    if (starts_with(architecture, "ppc") || starts_with(architecture, "powerpc"))
        return number < 32 ? numbered("r", number)
                           : NAMED(number - 32, "nip", "msr", "orig_r3", "ctr", "link", "xer",
                                   "ccr", "softe", "trap", "dar", "dsisr", "sier", "mmcra", "mmcr0",
                                   "mmcr1", "mmcr2", "mmcr3", "sier2", "sier3", "pmc1", "pmc2",
                                   "pmc3", "pmc4", "pmc5", "pmc6", "sdar", "siar");
    if (starts_with(architecture, "s390"))
        return number < 32 ? numbered(number < 16 ? "R" : "FP", number % 16)
                           : NAMED(number - 32, "MASK", "PC");
    if (starts_with(architecture, "riscv"))
        return NAMED(number, "pc", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1",
                     "a2", "a3", "a4", "a5", "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8",
                     "s9", "s10", "s11", "t3", "t4", "t5", "t6");
    if (starts_with(architecture, "mips") || starts_with(architecture, "loongarch"))
        return number ? numbered(*architecture == 'm' ? "$" : "%r", number) : NAMED(0, "PC");
    return numbered("r", number);
}

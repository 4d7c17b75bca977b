#include "format/architecture.h"

#include "base/compiler.h"

#ifdef __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE EM_X86_64
#endif

unsigned elf_machine_named(const char *architecture)
{
    if (!*architecture)
        return OWN_MACHINE;
    if (starts_with(architecture, "x86"))
        return EM_X86_64;
    if (starts_with(architecture, "aarch64") || strcmp(architecture, "arm64") == 0)
        return EM_AARCH64;
    return ends_with(architecture, "86") ? EM_386 : EM_NONE;
}

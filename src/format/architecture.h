/* The processor that a recording is of. */
#pragma once

#include <elf.h>

/*
 * Yields EM_X86_64, EM_386, EM_AARCH64, or EM_NONE for any other. `architecture` is as FEATURE_ARCH
 * has it. Old pipes leave it empty, and are most likely from a machine like this one.
 */
unsigned elf_machine_named(const char *architecture);

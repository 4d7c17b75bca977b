/* The kernel's code as a file has it: a vmlinux, or a copy of its memory in the form of kcore. */
#pragma once

#include "symbols/binary.h"

#include <libelf.h>

/* What to add to a recorded address to get the one in `vmlinux`. Returns false if unknown. */
bool vmlinux_find_bias(Elf *vmlinux, const struct binary_spec *spec, uint64_t *bias);

struct kernel_code;

/* For the kernel or a module. Sets its `kernel_code` if a file has that. */
MUST_CHECK int kernel_code_load(struct binary *binary);

/* Leaves `*result` alone if the file has no code. An offset plus `bias` is an address in it. */
MUST_CHECK int kernel_code_open_file(const char *path, uint64_t bias, struct kernel_code **result);
void kernel_code_free(struct kernel_code *code);
DEFINE_AUTO(kernel_code)

/* Returns how many bytes it copied. Any thread may call it. */
size_t kernel_code_read(const struct kernel_code *code, uint64_t offset, uint8_t *bytes,
                        size_t size);

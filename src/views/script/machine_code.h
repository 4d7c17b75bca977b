/* The x86 instruction at a location, as bytes and as text. */
#pragma once

#include "base/text.h"
#include "decode/pt/instruction.h"
#include "machine/address_space.h"
#include "machine/location.h"

struct machine_code {
    uint64_t address;
    unsigned mode;              /* 32 or 64 */
    struct instruction decoded; /* its length is 0 if the code cannot be had */
    uint8_t bytes[INSTRUCTION_MAX_LENGTH];
};

/* Fails unless this build can decode the architecture, which is as FEATURE_ARCH has it. */
MUST_CHECK int machine_code_check_support(const char *architecture, const char *field);

MUST_CHECK int machine_code_read(const struct frame *frame, const struct address_space *kernel,
                                 const char *architecture, struct machine_code *code);

void machine_code_add_bytes(const struct machine_code *code, struct text *text);

/* In AT&T syntax. */
void machine_code_add_assembly(const struct machine_code *code, struct text *text);

/* Which memory an instruction reads or writes, as far as its bytes tell. */
#pragma once

#include "base/compiler.h"

enum {
    LONGEST_INSTRUCTION = 15
};

struct memory_operand {
    enum {
        OPERAND_UNKNOWN, /* or none */
        OPERAND_STACK,   /* a push, a pop, a call or a return */
        OPERAND_STATIC,
        OPERAND_BASED, /* on a register */
    } kind;
    unsigned base;   /* by its DWARF number */
    uint64_t offset; /* from that, or the address itself */
    bool has_index;  /* another register is added */
};

/* `machine` is an EM_*, and `address` is where the bytes are. x86 needs Zydis. */
struct memory_operand memory_operand_decode(unsigned machine, const uint8_t *bytes, size_t size,
                                            uint64_t address);

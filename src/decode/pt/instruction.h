/* What a trace decoder needs to know about an x86 instruction. */
#pragma once

#include "base/error.h"

enum {
    INSTRUCTION_MAX_LENGTH = 15
};

/* How an instruction passes control on, and so what the trace says about it. */
enum transfer {
    TRANSFER_NONE,
    TRANSFER_CONDITIONAL, /* a TNT bit */
    TRANSFER_JUMP,        /* nothing */
    TRANSFER_CALL,        /* nothing */
    TRANSFER_RETURN,      /* a TNT bit if it is compressed, or else a TIP */
    TRANSFER_INDIRECT_CALL,
    TRANSFER_INDIRECT, /* a TIP, like the last; also all far transfers */
};

struct instruction {
    uint8_t length;
    uint8_t transfer;
    uint16_t flags;  /* BRANCH_* */
    uint64_t target; /* of a direct branch */
};

/* Fails, and names the library, in a build that cannot decode instructions. */
MUST_CHECK int instruction_check_support(void);

/* `mode` is 16, 32 or 64. Returns false if the bytes are no whole instruction. */
bool instruction_decode(const uint8_t *bytes, size_t size, uint64_t address, unsigned mode,
                        struct instruction *instruction);

/* The flags word of a struct sample_branch. */
#pragma once

#include <stdint.h>

enum {
    ENTRY_MISPREDICTED = 1 << 0,
    ENTRY_PREDICTED = 1 << 1,
    ENTRY_IN_TX = 1 << 2,
    ENTRY_ABORT = 1 << 3,
};

#define ENTRY_NOT_TAKEN (UINT64_C(1) << 33)

/* Since the branch before; 0 if the processor does not count them. */
static inline unsigned branch_entry_cycles(uint64_t flags)
{
    return (uint16_t)(flags >> 4);
}

/* perf's name for it, or "" if it was not recorded. */
static inline const char *branch_entry_type(uint64_t flags)
{
    static const char *const types[15] = {"",         "COND", "UNCOND",  "IND",    "CALL",
                                          "IND_CALL", "RET",  "SYSCALL", "SYSRET", "COND_CALL",
                                          "COND_RET", "ERET", "IRQ",     "SERROR", "NO_TX"};
    static const char *const extended[16] = {"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
                                             "ARCH_2",     "ARCH_3",     "ARCH_4",     "ARCH_5"};
    unsigned type = flags >> 20 & 15;

    return type < 15 ? types[type] : extended[flags >> 26 & 15] ?: "";
}

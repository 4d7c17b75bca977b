/* A binary's call frame information: how to get the caller's registers back at each instruction. */
#pragma once

#include "symbols/binary.h"
#include "symbols/cfi_expression.h"

/* What a rule's offset is added to, if not to a register. */
enum {
    CFI_BASE_CFA = CFI_REGISTER_COUNT,
    CFI_BASE_EXPRESSION,
};

/* Rows are interned as bytes, so this has no padding. */
struct cfi_rule {
    uint16_t target; /* the register that it restores */
    uint16_t base;
    uint32_t in_memory; /* the sum is the address of the value, and not the value */
    int64_t offset;
    struct cfi_expression expression;
};

enum cfi_row_kind {
    CFI_ROW_CALL,
    CFI_ROW_SIGNAL,    /* the "caller" was interrupted, so its address follows no call */
    CFI_ROW_OUTERMOST, /* _start and clone: there is no caller, and there are no rules */
    CFI_ROW_STUB,      /* a PLT with no rules: all is as the call left it */
};

struct cfi_row {
    uint16_t kind;
    uint16_t machine;       /* EM_* */
    uint16_t return_column; /* the register that stands for the return address */
    uint16_t rule_count;
    struct cfi_rule cfa;
    struct cfi_rule rules[]; /* a register without one keeps its value */
};

/* Yields NULL if nothing is known there. The contract is that of binary.h. This takes a lock. */
MUST_CHECK int binary_find_cfi_row(struct binary *binary, uint64_t offset,
                                   const struct cfi_row **row);

/* For struct binary, which owns the table. */
struct cfi_table;
void cfi_table_free(struct cfi_table *table);
DEFINE_AUTO(cfi_table)

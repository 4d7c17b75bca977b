/* A binary's call frame information: how to get the caller's registers back at each instruction. */
#pragma once

#include "symbols/binary.h"
#include "symbols/cfi_expression.h"

#include <elf.h>

enum {
    NO_REGISTER = UINT8_MAX
};

/* Registers go by their DWARF numbers. */
struct unwind_machine {
    uint16_t elf_machine;
    uint8_t word_size;
    uint8_t sp;
    uint8_t fp;
    uint8_t pc;
    uint8_t return_column;
    bool has_link_register; /* calls leave the return address in that column, not on the stack */
    bool signs_addresses;
    uint8_t sampled_count;
    uint8_t from_perf[CFI_REGISTER_COUNT]; /* by bit of sample_regs_user */
};

/* NULL for an architecture that cannot be unwound. */
const struct unwind_machine *unwind_machine_of_code(unsigned elf_machine);

/* How many bytes a call puts on the stack. */
static inline unsigned pushed_by_call(const struct unwind_machine *machine)
{
    return machine->has_link_register ? 0 : machine->word_size;
}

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
    CFI_ROW_SWITCH,    /* it may have left its caller on another stack; there are no rules */
};

struct cfi_row {
    uint8_t kind;
    bool goes_on;     /* the file has the same row for the next byte, so no function ends here */
    uint16_t machine; /* EM_* */
    bool is_made_up;  /* not from DWARF, whose CFA is based on fp wherever x86 code has set that */
    uint8_t return_column; /* the register that stands for the return address */
    bool is_from_eh_frame;
    uint8_t rule_count;
    struct cfi_rule cfa;
    int64_t cfa_addend;      /* added to what that rule gives */
    struct cfi_rule rules[]; /* a register without one keeps its value */
};

/* For rows that are made up from other facts. The CFA is the register `base` plus `offset`. */
static inline void cfi_row_start(struct cfi_row *row, const struct unwind_machine *machine,
                                 unsigned base, int64_t offset)
{
    *row = (struct cfi_row){.kind = CFI_ROW_CALL,
                            .is_made_up = true,
                            .return_column = machine->return_column,
                            .cfa = {.base = (uint16_t)base, .offset = offset}};
}

static inline void cfi_row_add_saved(struct cfi_row *row, unsigned number, unsigned base,
                                     int64_t offset)
{
    row->rules[row->rule_count++] =
        (struct cfi_rule){(uint16_t)number, (uint16_t)base, true, offset};
}

/* The EM_* of its code, or EM_NONE if that cannot be read. The contract is that of binary.h. */
MUST_CHECK int binary_code_machine(struct binary *binary, unsigned *machine);

/*
 * From .eh_frame, the shape of a PLT, Go's table or .debug_frame, unless the instructions belie it,
 * or else from those. Yields NULL if nothing is known there. The contract is that of binary.h. This
 * takes a lock.
 */
MUST_CHECK int binary_find_cfi_row(struct binary *binary, uint64_t offset,
                                   const struct cfi_row **row);

enum cfi_source {
    CFI_FROM_ANY,
    CFI_FROM_CODE,     /* for where the file's own rules have proved wrong */
    CFI_FROM_PROLOGUE, /* a row that needs no register but sp */
    CFI_SOURCE_COUNT,
};

/* The same from one source. */
MUST_CHECK int binary_find_cfi_row_from(struct binary *binary, enum cfi_source source,
                                        uint64_t offset, const struct cfi_row **row);

/* Returns 1 if a call to `target` can get to the row of `offset`, one with an expression. */
MUST_CHECK int binary_call_leads_to(struct binary *binary, uint64_t target, uint64_t offset);

/* For struct binary, which owns the table. */
struct cfi_table;
void cfi_table_free(struct cfi_table *table);
DEFINE_AUTO(cfi_table)

/* Yields 0 unless an earlier run added the offset. */
MUST_CHECK int rule_cache_find(struct binary *binary, uint64_t offset, uint64_t *rule);

/* After that has yielded 0, for a packed rule that follows from the mapped file alone. */
MUST_CHECK int rule_cache_add(struct binary *binary, uint64_t offset, uint64_t rule);

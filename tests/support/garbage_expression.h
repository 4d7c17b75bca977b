/* Evaluates DWARF expressions made of arbitrary bytes. */
#pragma once

#include "base/cursor.h"
#include "symbols/cfi_expression.h"

#include <dwarf.h>

static inline enum cfi_result garbage_evaluate(const void *bytes, size_t size, uint64_t *value)
{
    struct cursor input = cursor_over(bytes, size, false);
    uint8_t memory[24] = {0};
    struct stack_copy stack = {memory, 8, sizeof(memory), cursor_u8(&input) % 2 ? 4 : 8};
    struct cfi_registers registers = {.known = cursor_u64(&input)};
    Dwarf_Op operations[64];
    size_t count = 0;

    for (; count < COUNT_OF(operations) && cursor_left(&input); count++) {
        uint8_t opcode = cursor_u8(&input);
        int8_t small = (int8_t)cursor_u8(&input);
        uint64_t number = small == INT8_MIN ? cursor_u64(&input) : (uint64_t)(int64_t)small;

        /* Constants in place of unknown opcodes give the others their operands. */
        if (opcode > DW_OP_stack_value)
            opcode = DW_OP_consts;
        operations[count] = (Dwarf_Op){opcode, number, number, count};
    }
    return cfi_evaluate(&(struct cfi_expression){operations, count}, &registers, &stack, NULL,
                        value);
}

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
    struct cfi_expression expression = {input.next, cursor_left(&input)};

    return cfi_evaluate(&expression, &registers, &stack, NULL, value);
}

#include "symbols/cfi_expression.h"

#include "base/leb128.h"

#include <dwarf.h>
#include <endian.h>

enum {
    MAX_DEPTH = 32,
    MAX_STEPS = 256,
};

struct evaluator {
    const struct cfi_expression *expression;
    const struct cfi_registers *registers;
    const struct stack_copy *stack;
    const uint64_t *cfa;
    enum cfi_result result; /* the first fault; operations after it do no harm */
    struct cursor rest;
    size_t depth;
    uint64_t values[MAX_DEPTH];
};

static uint64_t fault(struct evaluator *evaluator, enum cfi_result result)
{
    if (evaluator->result == CFI_OK)
        evaluator->result = result;
    return 0;
}

static void push(struct evaluator *evaluator, uint64_t value)
{
    if (evaluator->depth == MAX_DEPTH)
        fault(evaluator, CFI_INVALID);
    else
        evaluator->values[evaluator->depth++] =
            evaluator->stack->word_size == sizeof(uint32_t) ? (uint32_t)value : value;
}

static uint64_t peek(struct evaluator *evaluator, uint64_t from_top)
{
    return from_top < evaluator->depth ? evaluator->values[evaluator->depth - 1 - from_top]
                                       : fault(evaluator, CFI_INVALID);
}

static uint64_t pop(struct evaluator *evaluator)
{
    return evaluator->depth ? evaluator->values[--evaluator->depth] : fault(evaluator, CFI_INVALID);
}

static int64_t as_signed(const struct evaluator *evaluator, uint64_t value)
{
    return evaluator->stack->word_size == sizeof(uint32_t) ? (int32_t)value : (int64_t)value;
}

static uint64_t read_register(struct evaluator *evaluator, uint64_t number)
{
    return cfi_register_is_known(evaluator->registers, number)
               ? evaluator->registers->values[number]
               : fault(evaluator, CFI_UNKNOWN_REGISTER);
}

/* Every machine that can be unwound is little-endian. */
static uint64_t read_memory(struct evaluator *evaluator, uint64_t address, uint64_t size)
{
    uint64_t word;

    if (size == 0 || size > evaluator->stack->word_size)
        return fault(evaluator, CFI_INVALID);
    if (address < evaluator->stack->start && evaluator->stack->below)
        return evaluator->stack->below;
    if (!stack_copy_read(evaluator->stack, address, &word))
        return fault(evaluator, stack_copy_fault(evaluator->stack, address));
    return word & UINT64_MAX >> (64 - 8 * size);
}

/* Moves the top value below the `count - 1` values under it. */
static void rotate(struct evaluator *evaluator, size_t count)
{
    if (evaluator->depth < count) {
        fault(evaluator, CFI_INVALID);
        return;
    }
    uint64_t *values = evaluator->values + evaluator->depth - count;
    uint64_t top = values[count - 1];
    memmove(values + 1, values, (count - 1) * sizeof(*values));
    values[0] = top;
}

static void jump_if(struct evaluator *evaluator, bool is_taken)
{
    const struct cfi_expression *expression = evaluator->expression;
    int16_t distance = (int16_t)cursor_u16(&evaluator->rest);
    size_t target = (size_t)(evaluator->rest.next - expression->bytes + distance);

    if (is_taken && target > expression->size)
        fault(evaluator, CFI_INVALID);
    else if (is_taken)
        evaluator->rest.next = expression->bytes + target;
}

/* These opcodes come in pairs, unsigned and signed, for 1, 2, 4 and 8 bytes. */
static uint64_t take_constant(struct cursor *operands, uint8_t opcode)
{
    unsigned size = 1U << (opcode - DW_OP_const1u) / 2;
    uint64_t sign = (uint64_t)((opcode - DW_OP_const1u) % 2) << (8 * size - 1);

    return (cursor_unsigned(operands, size) ^ sign) - sign;
}

static uint64_t combine(struct evaluator *evaluator, uint8_t opcode)
{
    uint64_t right = pop(evaluator);
    uint64_t left = pop(evaluator);
    int64_t signed_right = as_signed(evaluator, right);
    int64_t signed_left = as_signed(evaluator, left);

    switch (opcode) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        if (signed_right == 0)
            return fault(evaluator, CFI_INVALID);
        return signed_right == -1 ? -left : (uint64_t)(signed_left / signed_right);
    case DW_OP_mod:
        return right ? left % right : fault(evaluator, CFI_INVALID);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return signed_left >> MIN(right, 63);
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return signed_left < signed_right;
    case DW_OP_le:
        return signed_left <= signed_right;
    case DW_OP_gt:
        return signed_left > signed_right;
    case DW_OP_ge:
        return signed_left >= signed_right;
    default:
        return fault(evaluator, CFI_INVALID);
    }
}

/* Pops the operands of an operation that pushes one value, and returns that value. */
static uint64_t compute(struct evaluator *evaluator, uint8_t opcode)
{
    struct cursor *operands = &evaluator->rest;

    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return opcode - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_const8s:
        return take_constant(operands, opcode);
    case DW_OP_constu ... DW_OP_consts:
        return cursor_leb128(operands, opcode == DW_OP_consts);
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(evaluator, opcode - DW_OP_breg0) + cursor_leb128(operands, true);
    case DW_OP_bregx: {
        uint64_t base = read_register(evaluator, cursor_uleb128(operands));
        return base + cursor_leb128(operands, true);
    }
    case DW_OP_call_frame_cfa:
        return evaluator->cfa ? *evaluator->cfa : fault(evaluator, CFI_INVALID);
    case DW_OP_dup:
        return peek(evaluator, 0);
    case DW_OP_over:
        return peek(evaluator, 1);
    case DW_OP_pick:
        return peek(evaluator, cursor_u8(operands));
    case DW_OP_deref:
        return read_memory(evaluator, pop(evaluator), evaluator->stack->word_size);
    case DW_OP_deref_size:
        return read_memory(evaluator, pop(evaluator), cursor_u8(operands));
    case DW_OP_plus_uconst:
        return pop(evaluator) + cursor_uleb128(operands);
    case DW_OP_neg:
        return -pop(evaluator);
    case DW_OP_not:
        return ~pop(evaluator);
    case DW_OP_abs: {
        uint64_t value = pop(evaluator);
        return as_signed(evaluator, value) < 0 ? -value : value;
    }
    default:
        return combine(evaluator, opcode);
    }
}

static void execute(struct evaluator *evaluator, uint8_t opcode)
{
    switch (opcode) {
    case DW_OP_nop:
        break;
    case DW_OP_drop:
        pop(evaluator);
        break;
    case DW_OP_swap:
        rotate(evaluator, 2);
        break;
    case DW_OP_rot:
        rotate(evaluator, 3);
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        jump_if(evaluator, opcode == DW_OP_skip || pop(evaluator));
        break;
    default:
        push(evaluator, compute(evaluator, opcode));
    }
}

enum cfi_result cfi_evaluate(const struct cfi_expression *expression,
                             const struct cfi_registers *registers, const struct stack_copy *stack,
                             const uint64_t *cfa, uint64_t *value)
{
    struct evaluator evaluator = {
        .expression = expression, .registers = registers, .stack = stack, .cfa = cfa};

    evaluator.rest = cursor_over(expression->bytes, expression->size, BYTE_ORDER == BIG_ENDIAN);
    if (cfa)
        push(&evaluator, *cfa);
    for (unsigned steps = 0; cursor_left(&evaluator.rest); steps++) {
        execute(&evaluator, cursor_u8(&evaluator.rest));
        if (steps == MAX_STEPS || evaluator.rest.overrun)
            return CFI_INVALID;
        if (evaluator.result != CFI_OK)
            return evaluator.result;
    }
    *value = pop(&evaluator);
    return evaluator.result;
}

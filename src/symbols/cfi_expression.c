#include "symbols/cfi_expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 32,
    MAX_STEPS = 256,
    BRANCH_SIZE = 3, /* an opcode and a 16-bit distance */
};

struct evaluator {
    const struct cfi_expression *expression;
    const struct cfi_registers *registers;
    const struct stack_copy *stack;
    const uint64_t *cfa;
    enum cfi_result result; /* the first fault; operations after it do no harm */
    size_t next;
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

static void jump(struct evaluator *evaluator, const Dwarf_Op *branch)
{
    const struct cfi_expression *expression = evaluator->expression;
    int64_t target = (int64_t)(branch->offset + BRANCH_SIZE + branch->number);
    size_t index = 0;

    /* Signed, because the operation that libdw puts first has offset -1. */
    while (index < expression->count && (int64_t)expression->operations[index].offset < target)
        index++;
    if (index < expression->count && (int64_t)expression->operations[index].offset != target)
        fault(evaluator, CFI_INVALID);
    evaluator->next = index;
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
static uint64_t compute(struct evaluator *evaluator, const Dwarf_Op *operation)
{
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return operation->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return operation->number;
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(evaluator, operation->atom - DW_OP_breg0) + operation->number;
    case DW_OP_bregx:
        return read_register(evaluator, operation->number) + operation->number2;
    case DW_OP_call_frame_cfa:
        return evaluator->cfa ? *evaluator->cfa : fault(evaluator, CFI_INVALID);
    case DW_OP_dup:
        return peek(evaluator, 0);
    case DW_OP_over:
        return peek(evaluator, 1);
    case DW_OP_pick:
        return peek(evaluator, operation->number);
    case DW_OP_deref:
        return read_memory(evaluator, pop(evaluator), evaluator->stack->word_size);
    case DW_OP_deref_size:
        return read_memory(evaluator, pop(evaluator), operation->number);
    case DW_OP_plus_uconst:
        return pop(evaluator) + operation->number;
    case DW_OP_neg:
        return -pop(evaluator);
    case DW_OP_not:
        return ~pop(evaluator);
    case DW_OP_abs: {
        uint64_t value = pop(evaluator);
        return as_signed(evaluator, value) < 0 ? -value : value;
    }
    default:
        return combine(evaluator, operation->atom);
    }
}

static void execute(struct evaluator *evaluator, const Dwarf_Op *operation)
{
    switch (operation->atom) {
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
        jump(evaluator, operation);
        break;
    case DW_OP_bra:
        if (pop(evaluator))
            jump(evaluator, operation);
        break;
    default:
        push(evaluator, compute(evaluator, operation));
    }
}

enum cfi_result cfi_evaluate(const struct cfi_expression *expression,
                             const struct cfi_registers *registers, const struct stack_copy *stack,
                             const uint64_t *cfa, uint64_t *value)
{
    struct evaluator evaluator = {
        .expression = expression, .registers = registers, .stack = stack, .cfa = cfa};

    for (unsigned steps = 0; evaluator.next < expression->count; steps++) {
        if (steps == MAX_STEPS)
            return CFI_INVALID;
        execute(&evaluator, &expression->operations[evaluator.next++]);
        if (evaluator.result != CFI_OK)
            return evaluator.result;
    }
    *value = pop(&evaluator);
    return evaluator.result;
}

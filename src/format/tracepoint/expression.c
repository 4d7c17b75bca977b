#include "format/tracepoint/expression.h"

static uint64_t give_up(struct trace_evaluation *state)
{
    state->is_unknown = true;
    return 0;
}

struct cursor trace_evaluate_bytes(const struct trace_node *node, struct trace_evaluation *state)
{
    struct cursor bytes;

    node = trace_choose(node, state);
    if (node->operation == TRACE_BYTES) {
        bytes = trace_field_bytes(node->field, state->raw);
    } else if (node->operation == TRACE_LITERAL) {
        bytes = cursor_over(node->text, node->value + 1, state->raw.swap);
    } else if (node->operation == TRACE_ADVANCE) {
        bytes = trace_evaluate_bytes(node->operands[0], state);
        cursor_take(&bytes, trace_evaluate(node->operands[1], state));
    } else {
        bytes = cursor_over(NULL, 0, false);
        bytes.overrun = true;
    }
    state->is_unknown |= bytes.overrun;
    return bytes;
}

static uint64_t measure(const struct trace_node *node, struct trace_evaluation *state)
{
    struct cursor bytes = trace_evaluate_bytes(node->operands[0], state);

    if (node->operation == TRACE_SIZE)
        return cursor_left(&bytes);
    return strnlen((const char *)bytes.next, cursor_left(&bytes));
}

static uint64_t load(const struct trace_node *node, struct trace_evaluation *state)
{
    struct cursor bytes = state->raw;

    if (node->operation == TRACE_FIELD)
        cursor_take(&bytes, node->value);
    else
        bytes = trace_evaluate_bytes(node->operands[0], state);

    uint64_t value = cursor_unsigned(&bytes, node->size);
    state->is_unknown |= bytes.overrun;
    return value;
}

static uint64_t divide(const struct trace_node *node, uint64_t a, uint64_t b)
{
    bool wants_quotient = node->operation == TRACE_DIVIDE;

    if (!node->is_signed)
        return wants_quotient ? a / b : a % b;
    if ((int64_t)b == -1) /* which could overflow */
        return wants_quotient ? -a : 0;
    return (uint64_t)(wants_quotient ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
}

static inline uint64_t combine(const struct trace_node *node, struct trace_evaluation *state)
{
    uint64_t a = trace_evaluate(node->operands[0], state);
    uint64_t b = trace_evaluate(node->operands[1], state);
    uint64_t bias = (uint64_t)node->is_signed << 63; /* puts signed numbers in unsigned order */

    /* clang-format off */
    switch (node->operation) {
    case TRACE_MULTIPLY:         return a * b;
    case TRACE_ADD:              return a + b;
    case TRACE_SUBTRACT:         return a - b;
    case TRACE_AND:              return a & b;
    case TRACE_XOR:              return a ^ b;
    case TRACE_OR:               return a | b;
    case TRACE_EQUAL:            return a == b;
    case TRACE_UNEQUAL:          return a != b;
    case TRACE_LESS:             return (a ^ bias) < (b ^ bias);
    case TRACE_LESS_OR_EQUAL:    return (a ^ bias) <= (b ^ bias);
    case TRACE_GREATER:          return (a ^ bias) > (b ^ bias);
    case TRACE_GREATER_OR_EQUAL: return (a ^ bias) >= (b ^ bias);
    case TRACE_DIVIDE:
    case TRACE_REMAINDER:        return b ? divide(node, a, b) : give_up(state);
    default:                     break;
    }
    /* clang-format on */

    if (b / 8 >= node->size)
        return give_up(state);
    if (node->operation == TRACE_SHIFT_LEFT)
        return a << b;
    return node->is_signed ? (uint64_t)((int64_t)a >> b) : a >> b;
}

uint64_t trace_evaluate_operation(const struct trace_node *node, struct trace_evaluation *state)
{
    uint64_t value;

    switch (node->operation) {
    case TRACE_FIELD:
    case TRACE_LOAD:
        value = load(node, state);
        break;
    case TRACE_SIZE:
    case TRACE_STRING_LENGTH:
        return measure(node, state);
    case TRACE_CAST:
        value = trace_evaluate(node->operands[0], state);
        break;
    case TRACE_SWAP_BYTES:
        return __builtin_bswap64(trace_evaluate(node->operands[0], state)) >> (64 - 8 * node->size);
    case TRACE_MULTIPLY ... TRACE_GREATER_OR_EQUAL:
        value = combine(node, state);
        break;
    case TRACE_CHOICE:
        return trace_evaluate(trace_choose(node, state), state);
    default:
        return give_up(state);
    }
    return trace_extend(value, node->size, node->is_signed);
}

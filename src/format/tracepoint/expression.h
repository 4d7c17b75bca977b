/*
 * An expression of a print format, as a tree whose types are settled and whose constants are
 * folded. It is immutable and has no side effects, so all workers can evaluate it at once.
 */
#pragma once

#include "format/tracepoint/fields.h"

enum trace_operation {
    TRACE_UNKNOWN, /* only the kernel could tell */

    /* These yield a number. */
    TRACE_CONSTANT,
    TRACE_FIELD, /* as the next, but at an offset that is known */
    TRACE_LOAD,
    TRACE_SIZE, /* of some bytes */
    TRACE_STRING_LENGTH,
    TRACE_CAST,
    TRACE_SWAP_BYTES,
    TRACE_MULTIPLY,
    TRACE_DIVIDE,
    TRACE_REMAINDER,
    TRACE_ADD,
    TRACE_SUBTRACT,
    TRACE_AND,
    TRACE_XOR,
    TRACE_OR,
    TRACE_SHIFT_LEFT,
    TRACE_SHIFT_RIGHT,
    TRACE_EQUAL,
    TRACE_UNEQUAL,
    TRACE_LESS,
    TRACE_LESS_OR_EQUAL,
    TRACE_GREATER,
    TRACE_GREATER_OR_EQUAL,

    TRACE_CHOICE, /* yields what its second or third operand does */

    /* These point to bytes that are at hand, and know how many there are. */
    TRACE_LITERAL,
    TRACE_BYTES, /* of a field */
    TRACE_ADVANCE,

    /* These are the kernel's helpers, which yield text. */
    TRACE_FLAGS,
    TRACE_SYMBOLIC,
    TRACE_HEX,
    TRACE_HEX_STRING,
    TRACE_ARRAY,
    TRACE_BITMASK,
    TRACE_CPUMASK,
    TRACE_HEX_DUMP,
};

struct trace_name {
    uint64_t value;
    const char *text; /* printable */
    size_t size;
};

struct trace_hex_dump {
    uint8_t row_size;
    uint8_t group_size;
    bool shows_offsets;
    bool shows_characters;
};

struct trace_node {
    enum trace_operation operation;
    uint8_t size; /* it computes in an integer of these two, and extends that to 64 bits */
    bool is_signed;
    bool is_at_hand;    /* it is a pointer to bytes or text, and has no value as a number */
    struct c_type type; /* to C, which a cast may change without changing the value */
    uint16_t cost;      /* the most nodes that an evaluation visits */
    const struct trace_node *operands[3];
    const struct trace_field *field;
    const char *text; /* a literal, the separator of flags, or the prefix of a dump's rows */
    const struct trace_name *names;
    union {
        uint64_t value; /* a constant, an offset, or the size of `text`, `names` or an element */
        struct trace_hex_dump dump;
    };
};

/* One sample under evaluation. */
struct trace_evaluation {
    struct cursor raw;
    bool is_unknown; /* set by what has no value: also a division by 0, or a read out of bounds */
};

uint64_t trace_evaluate_operation(const struct trace_node *node, struct trace_evaluation *state);

/* Most arguments and operands are plain fields or constants, which need no call. */
static ALWAYS_INLINE uint64_t trace_evaluate(const struct trace_node *node,
                                             struct trace_evaluation *state)
{
    if (node->operation == TRACE_CONSTANT)
        return node->value;
    if (node->operation == TRACE_FIELD && !state->raw.swap && BYTE_ORDER == LITTLE_ENDIAN &&
        node->value + sizeof(uint64_t) <= cursor_left(&state->raw))
        return trace_extend(load_u64(state->raw.next + node->value), node->size, node->is_signed);
    return trace_evaluate_operation(node, state);
}

/* The operand that a choice, or a chain of them, leads to. Any other node yields itself. */
static inline const struct trace_node *trace_choose(const struct trace_node *node,
                                                    struct trace_evaluation *state)
{
    while (node->operation == TRACE_CHOICE)
        node = node->operands[trace_evaluate(node->operands[0], state) ? 1 : 2];
    return node;
}

/* From where the node points to the end of that field or literal. */
struct cursor trace_evaluate_bytes(const struct trace_node *node, struct trace_evaluation *state);

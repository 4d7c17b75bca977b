/*
 * Makes expressions by the rules of C: promotions, conversions and the arithmetic of pointers.
 * None of these fails. What cannot be computed yields TRACE_UNKNOWN, and so does a lack of memory.
 */
#pragma once

#include "format/tracepoint/expression.h"

struct trace_builder {
    struct arena *arena;
    const struct c_dialect *dialect;
    bool lacked_memory;
};

typedef const struct trace_node *trace_expression;

extern const struct trace_node TRACE_UNKNOWN_NODE;

/* Keeps a copy of the node, or its value if all that it needs is constant. */
trace_expression trace_build(struct trace_builder *builder, struct trace_node node);

trace_expression trace_build_constant(struct trace_builder *builder, uint64_t value,
                                      struct c_type type);

/* A pointer to the field's value. */
trace_expression trace_build_bytes(struct trace_builder *builder, const struct trace_field *field);

trace_expression trace_build_load(struct trace_builder *builder, trace_expression pointer);

trace_expression trace_build_cast(struct trace_builder *builder, trace_expression value,
                                  struct c_type type);

trace_expression trace_build_binary(struct trace_builder *builder, enum trace_operation operation,
                                    trace_expression a, trace_expression b);

/* An int that is 1 if the value is as true as `wanted`, and else 0. */
trace_expression trace_build_test(struct trace_builder *builder, trace_expression value,
                                  bool wanted);

trace_expression trace_build_choice(struct trace_builder *builder, trace_expression condition,
                                    trace_expression a, trace_expression b);

/* A printable copy, which can be read up to a multiple of TRACE_TEXT_BLOCK. */
struct trace_name trace_build_text(struct trace_builder *builder, const char *text, size_t size);

enum {
    TRACE_TEXT_BLOCK = 16
};

/* Copies by blocks, which saves a call, and so needs room for one more. Returns the end. */
static inline char *trace_put_built_text(char *to, const struct trace_name *name)
{
    const char *text = name->text;
    size_t size = name->size, done = 0;

    do
        memcpy(to + done, text + done, TRACE_TEXT_BLOCK);
    while ((done += TRACE_TEXT_BLOCK) < size);
    return to + size;
}

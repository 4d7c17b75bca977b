#include "format/tracepoint/helpers.h"

#include "format/tracepoint/builder.h"
#include "format/tracepoint/pointers.h"

static inline void add_name(struct text *output, const struct trace_name *name)
{
    char *to = text_reserve(output, name->size + TRACE_TEXT_BLOCK);
    if (LIKELY(to))
        text_advance(output, trace_put_built_text(to, name));
}

static void add_flags(const struct trace_node *node, uint64_t value, struct text *output)
{
    const struct trace_name *separator = node->names, *end = node->names + node->value;

    for (const struct trace_name *name = separator + 1; value && name < end; name++) {
        if ((value & name->value) != name->value)
            continue;
        value &= ~name->value;
        add_name(output, name);
        if (value)
            add_name(output, separator);
    }
    if (value)
        trace_add_hex(output, value);
}

static void add_symbolic(const struct trace_node *node, uint64_t value, struct text *output)
{
    for (size_t i = 1; i < node->value; i++) {
        if (node->names[i].value == value) {
            add_name(output, &node->names[i]);
            return;
        }
    }
    trace_add_hex(output, trace_extend(value, node->size, false));
}

static void add_array(struct cursor bytes, size_t element_size, struct text *output)
{
    text_add_char(output, '{');
    while (cursor_left(&bytes)) {
        trace_add_hex(output, cursor_unsigned(&bytes, element_size));
        if (cursor_left(&bytes))
            text_add_char(output, ',');
    }
    text_add_char(output, '}');
}

static void add_dump_row(const struct trace_hex_dump *dump, struct cursor row, struct text *output)
{
    size_t group_size = cursor_left(&row) % dump->group_size ? 1 : dump->group_size;
    size_t column = output->size + (size_t)2 * dump->row_size + dump->row_size / group_size + 1;

    for (struct cursor rest = row; cursor_left(&rest);) {
        trace_add_digits(output, cursor_unsigned(&rest, group_size), 2 * (unsigned)group_size);
        text_add(output, cursor_left(&rest) ? " " : "");
    }
    if (!dump->shows_characters)
        return;
    text_add_repeated(output, ' ', column - output->size);
    while (cursor_left(&row)) {
        uint8_t byte = cursor_u8(&row);
        text_add_char(output, (char)(byte >= ' ' && byte <= '~' ? byte : '.'));
    }
}

static void add_dump(const struct trace_node *node, struct cursor bytes, struct text *output)
{
    text_add_char(output, '\n');
    for (uint64_t offset = 0; cursor_left(&bytes); offset += node->dump.row_size) {
        trace_add_text(output, node->text, SIZE_MAX, true);
        if (node->dump.shows_offsets) {
            trace_add_digits(output, offset, 8);
            text_add(output, ": ");
        }
        size_t size = MIN(cursor_left(&bytes), node->dump.row_size);
        add_dump_row(&node->dump, cursor_split(&bytes, size), output);
        text_add_char(output, '\n');
    }
}

static void add_elements(const struct trace_node *node, struct trace_evaluation *state,
                         struct text *output)
{
    struct cursor all = trace_evaluate_bytes(node->operands[0], state);
    int64_t count = (int64_t)trace_evaluate(node->operands[1], state);
    struct cursor bytes = cursor_split(&all, (uint64_t)MAX(count, 0) * node->size);

    state->is_unknown |= bytes.overrun;
    if (node->operation == TRACE_ARRAY)
        add_array(bytes, node->size, output);
    else if (node->operation == TRACE_HEX_DUMP)
        add_dump(node, bytes, output);
    else
        trace_add_hex_bytes(output, bytes, node->operation == TRACE_HEX ? " " : "");
}

void trace_add_helper(const struct trace_node *node, struct trace_evaluation *state,
                      struct text *output)
{
    if (node->operation == TRACE_FLAGS) {
        add_flags(node, trace_evaluate(node->operands[0], state), output);
    } else if (node->operation == TRACE_SYMBOLIC) {
        add_symbolic(node, trace_evaluate(node->operands[0], state), output);
    } else if (node->operation == TRACE_BITMASK || node->operation == TRACE_CPUMASK) {
        struct cursor bytes = trace_evaluate_bytes(node->operands[0], state);
        struct trace_bitmap bitmap = {bytes, 8 * cursor_left(&bytes), node->size};

        /* The kernel shows a mask of CPUs as any other, and perf as a list. */
        state->is_unknown |= !trace_add_bitmap(output, &bitmap, node->operation == TRACE_CPUMASK);
    } else {
        add_elements(node, state, output);
    }
}

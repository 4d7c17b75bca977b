/* Prints a sample. Where perf's text differs from the kernel's but is as true, this is perf's. */
#include "format/tracepoint/builder.h"
#include "format/tracepoint/pointers.h"
#include "format/tracepoint/program.h"

enum {
    MAX_WIDTH = 4096,
    MAX_ERRNO = 4095,
};

struct print_run {
    struct trace_evaluation state;
    const struct trace_program *program;
    const struct trace_kernel *kernel;
    struct text *output;
};

/* The width and the precision of a step, for one sample. */
struct amounts {
    size_t width;
    int64_t precision; /* negative if there is none */
    bool aligns_left;
};

static ALWAYS_INLINE struct amounts evaluate_amounts(const struct trace_step *step,
                                                     struct print_run *run)
{
    int64_t width = step->width ? (int64_t)trace_evaluate(step->width, &run->state) : 0;
    struct amounts amounts = {(size_t)llabs(width), -1, step->aligns_left || width < 0};

    if (step->precision)
        amounts.precision = (int64_t)trace_evaluate(step->precision, &run->state);
    if (amounts.width > MAX_WIDTH || (amounts.precision > MAX_WIDTH && step->conversion != 's')) {
        run->state.is_unknown = true;
        return (struct amounts){0};
    }
    return amounts;
}

/* Widens what was added since `start` with spaces. */
static inline void pad(struct text *output, size_t start, const struct amounts *amounts)
{
    size_t length = output->size - start;
    if (LIKELY(length >= amounts->width))
        return;

    size_t missing = amounts->width - length;
    text_add_repeated(output, ' ', missing);
    if (amounts->aligns_left || output->failed)
        return;
    memmove(output->bytes + start + missing, output->bytes + start, length);
    memset(output->bytes + start, ' ', missing);
}

static size_t digit_count(char conversion, uint64_t value)
{
    if (conversion == 'o')
        return (66 - (size_t)__builtin_clzll(value | 1)) / 3;
    return conversion == 'd' || conversion == 'u' ? decimal_length(value) : hex_length(value);
}

static char *put_magnitude(char *to, char conversion, uint64_t value, size_t count)
{
    if (conversion == 'd' || conversion == 'u')
        return put_digits(to, value, (unsigned)count);
    if (conversion != 'o')
        return count ? put_hex(to, value, 0) : to;
    while (count--)
        *to++ = (char)('0' + (value >> 3 * count & 7));
    return to;
}

static ALWAYS_INLINE uint64_t evaluate_number(const struct trace_step *step, struct print_run *run,
                                              bool is_signed)
{
    return trace_extend(trace_evaluate(step->argument, &run->state), step->size, is_signed);
}

static ALWAYS_INLINE char *put_bare_number(char *to, const struct trace_step *step,
                                           struct print_run *run)
{
    if (step->conversion == 'd')
        return put_signed(to, (int64_t)evaluate_number(step, run, true), 0);

    uint64_t value = evaluate_number(step, run, false);
    return step->conversion == 'x' ? put_hex(to, value, 0) : put_unsigned(to, value, 0);
}

static void add_number(const struct trace_step *step, struct print_run *run)
{
    uint64_t value = evaluate_number(step, run, step->conversion == 'd');
    struct amounts amounts = evaluate_amounts(step, run);
    size_t start = run->output->size, precision = (size_t)MAX(amounts.precision, 0);
    char *first = text_reserve(run->output, amounts.width + precision + (size_t)2 * DIGITS_ROOM);
    char *to = first, conversion = step->conversion;
    if (UNLIKELY(!to))
        return;

    if (conversion == 'd' && (int64_t)value < 0) {
        *to++ = '-';
        value = -value;
    } else if (conversion == 'd' && step->sign) {
        *to++ = step->sign;
    } else if (step->shows_base && value && (conversion == 'x' || conversion == 'X')) {
        to = mempcpy(to, "0x", 2);
    }

    size_t count = value || amounts.precision ? digit_count(conversion, value) : 0;
    if (step->pads_with_zeros && !amounts.aligns_left && amounts.precision < 0)
        precision = amounts.width - MIN(amounts.width, (size_t)(to - first));
    if (step->shows_base && conversion == 'o' && (value || !count))
        precision = MAX(precision, count + 1);
    for (size_t done = count; done < precision; done += 16)
        memset(to + done - count, '0', 16);
    to += precision - MIN(precision, count);
    text_advance(run->output, put_magnitude(to, conversion, value, count));
    if (conversion == 'X')
        trace_to_upper_case(run->output, start);
    pad(run->output, start, &amounts);
}

static void add_character(const struct trace_step *step, struct print_run *run)
{
    struct amounts amounts = evaluate_amounts(step, run);
    char character = (char)trace_evaluate(step->argument, &run->state);
    size_t start = run->output->size;

    trace_add_text(run->output, &character, 1, false);
    pad(run->output, start, &amounts);
}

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

/* The text of __print_flags() and the kernel's other helpers: a node from TRACE_FLAGS on. */
static void add_helper(const struct trace_node *node, struct trace_evaluation *state,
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

/* A string that the kernel did not list shows as its address. */
static void add_kernel_string(const struct trace_node *node, size_t most, struct print_run *run)
{
    uint64_t address = trace_evaluate(node, &run->state);
    const char *string = map_get_pointer(run->kernel->strings, address);

    if (!node->type.stars && node->type.size != run->program->long_size)
        run->state.is_unknown = true;
    else if (string)
        trace_add_text(run->output, string, most, false);
    else if (node->operation == TRACE_CONSTANT && !address)
        trace_add_text(run->output, "(null)", most, false);
    else
        text_add_hex(run->output, address, 0);
}

static void add_string(const struct trace_step *step, struct print_run *run)
{
    struct amounts amounts = evaluate_amounts(step, run);
    const struct trace_node *node = trace_choose(step->argument, &run->state);
    size_t most = amounts.precision < 0 ? SIZE_MAX : (size_t)amounts.precision;
    struct text *output = run->output;
    size_t start = output->size;

    if (node->operation >= TRACE_FLAGS) {
        add_helper(node, &run->state, output);
        output->size = start + MIN(output->size - start, most);
    } else if (node->operation == TRACE_LITERAL) {
        if (node->value)
            trace_add_text(output, node->text, MIN(node->value, most), true);
    } else if (node->is_at_hand) {
        struct cursor bytes = trace_evaluate_bytes(node, &run->state);
        trace_add_text(output, (const char *)bytes.next, MIN(cursor_left(&bytes), most), false);
    } else {
        add_kernel_string(node, most, run);
    }
    pad(output, start, &amounts);
}

/* %pS and the older %pF have an offset, and so has %pB, which is a return address. */
static int add_function(char form, uint64_t address, struct print_run *run)
{
    const struct trace_kernel *kernel = run->kernel;
    uint64_t back = form == 'B', offset = 0;
    const char *name = NULL;

    TRY(kernel->find_function(kernel->context, address - back, &name, &offset));
    if (!name) {
        trace_add_hex(run->output, address);
        return 0;
    }
    trace_add_text(run->output, name, SIZE_MAX, false);
    if (form != 's' && form != 'f') {
        text_add_char(run->output, '+');
        trace_add_hex(run->output, offset + back);
    }
    return 0;
}

static int add_pointer(const struct trace_step *step, struct print_run *run)
{
    struct trace_evaluation *state = &run->state;
    const struct trace_node *node = trace_choose(step->argument, state);
    char form = step->extension[0];

    if (node->is_at_hand) {
        int width = step->width ? (int)trace_evaluate(step->width, state) : -1;
        struct cursor bytes = trace_evaluate_bytes(node, state);
        if (!trace_add_pointee(run->output, step->extension, bytes, width, step->size))
            state->is_unknown = true;
        return 0;
    }

    uint64_t address = trace_extend(trace_evaluate(node, state), step->size, false);
    int64_t error = (int64_t)trace_extend(address, step->size, true);
    if (form == 'S' || form == 's' || form == 'F' || form == 'B' ||
        (form == 'f' && step->extension[1] != 'w'))
        return add_function(form, address, run);
    if (form == 'e' && error < 0 && error >= -MAX_ERRNO)
        text_add_signed(run->output, error, 0);
    else if (form && form != 'x' && form != 'K' && form != 'e')
        state->is_unknown = true;
    else if (address)
        trace_add_hex(run->output, address);
    else
        text_add(run->output, "(nil)");
    return 0;
}

static int add_conversion(const struct trace_step *step, struct print_run *run)
{
    if (step->conversion == 'p')
        return add_pointer(step, run);
    if (step->conversion == 's')
        add_string(step, run);
    else if (step->conversion == 'c')
        add_character(step, run);
    else
        add_number(step, run);
    return 0;
}

/* Returns false, and adds nothing, if the sample ends before the field does. */
static bool add_field(const struct trace_field *field, const char *before, struct print_run *run)
{
    struct cursor value = trace_field_bytes(field, run->state.raw);

    if (value.overrun)
        return false;
    text_add(run->output, before);
    if (!run->program->omits_names) {
        text_add(run->output, field->name);
        text_add_char(run->output, '=');
    }
    trace_field_add(field, value, run->output);
    for (size_t i = 1; i < trace_field_text_count(field); i++) {
        struct trace_field text = trace_field_text_at(*field, i);
        text_add_char(run->output, ',');
        trace_field_add_text(trace_field_bytes(&text, run->state.raw), run->output);
    }
    return true;
}

static void add_inputs(const struct trace_step *step, struct print_run *run)
{
    bool has_any = false;

    for (size_t i = 0; i < step->input_count; i++)
        has_any |= add_field(step->inputs[i], has_any ? " " : "{", run);
    text_add_char(run->output, has_any ? '}' : '?');
}

int trace_program_run(const struct trace_program *program, const void *raw, size_t size,
                      const struct trace_kernel *kernel, struct text *output)
{
    struct print_run run = {{cursor_over(raw, size, program->swapped)}, program, kernel, output};

    if (UNLIKELY(!program->steps)) {
        bool has_any = false;
        for (const struct trace_field *field = program->own_fields; field->name; field++)
            has_any |= add_field(field, has_any ? " " : "", &run);
        return text_status(output);
    }
    const struct trace_step *end = program->steps + program->step_count;
    for (const struct trace_step *step = program->steps; step < end; step++) {
        char *to = text_reserve(output, step->text.size + TRACE_TEXT_BLOCK + DIGITS_ROOM);
        if (UNLIKELY(!to))
            break;

        size_t start = output->size + step->text.size;
        to = trace_put_built_text(to, &step->text);
        text_advance(output, step->is_bare_number ? put_bare_number(to, step, &run) : to);
        if (!step->is_bare_number && step->argument)
            TRY(add_conversion(step, &run));
        if (UNLIKELY(run.state.is_unknown)) {
            run.state.is_unknown = false;
            output->size = start;
            add_inputs(step, &run);
        }
    }
    return text_status(output);
}

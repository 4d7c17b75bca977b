/* Runs a compiled print format. Arithmetic is unsigned and 64 bits wide, as in libtraceevent. */
#include "views/tracepoint/program.h"

#include "session/resolver.h"

#include <ctype.h>

/* What lies beyond the record reads as zeros. */
static inline struct cursor raw_from(const struct trace_input *input, uint64_t offset)
{
    const struct sample *sample = &input->delivery->sample;
    struct cursor raw = cursor_over(sample->raw, sample->raw_size, input->swapped);

    cursor_take(&raw, offset);
    return raw;
}

static inline uint64_t read_number(const struct trace_input *input, uint64_t offset, size_t size)
{
    struct cursor raw = raw_from(input, offset);
    return cursor_unsigned(&raw, size);
}

uint64_t trace_combine(enum trace_operation operation, uint64_t a, uint64_t b)
{
    /* clang-format off */
    switch (operation) {
    case TRACE_NOT:              return !b;
    case TRACE_COMPLEMENT:       return ~b;
    case TRACE_BIT_OR:           return a | b;
    case TRACE_BIT_AND:          return a & b;
    case TRACE_BIT_XOR:          return a ^ b;
    case TRACE_OR:               return a || b;
    case TRACE_AND:              return a && b;
    case TRACE_SHIFT_LEFT:       return a << b % 64;
    case TRACE_SHIFT_RIGHT:      return a >> b % 64;
    case TRACE_EQUAL:            return a == b;
    case TRACE_UNEQUAL:          return a != b;
    case TRACE_LESS:             return a < b;
    case TRACE_LESS_OR_EQUAL:    return a <= b;
    case TRACE_GREATER:          return a > b;
    case TRACE_GREATER_OR_EQUAL: return a >= b;
    case TRACE_ADD:              return a + b;
    case TRACE_SUBTRACT:         return a - b;
    case TRACE_MULTIPLY:         return a * b;
    case TRACE_DIVIDE:           return b ? a / b : 0;
    case TRACE_REMAINDER:        return b ? a % b : 0;
    default:                     return 0;
    }
    /* clang-format on */
}

static uint64_t evaluate(const struct trace_node *node, const struct trace_input *input)
{
    const struct trace_node *const *operands = node->operands;

    switch (node->operation) {
    case TRACE_CONSTANT:
        return node->value;
    case TRACE_FIELD:
        return read_number(input, node->offset, node->size);
    case TRACE_ELEMENT:
        return read_number(input, node->offset + evaluate(operands[0], input) * node->size,
                           node->size);
    case TRACE_CHOICE:
        return evaluate(operands[evaluate(operands[0], input) ? 1 : 2], input);
    default:
        return trace_combine(node->operation, evaluate(operands[0], input),
                             evaluate(operands[1], input));
    }
}

uint64_t trace_evaluate(const struct trace_node *node, const struct trace_input *input)
{
    return evaluate(node, input);
}

/* Most arguments are plain fields. */
static inline uint64_t evaluate_argument(const struct trace_step *step,
                                         const struct trace_input *input)
{
    const struct trace_node *node = step->argument;
    const struct sample *sample = &input->delivery->sample;

    if (LIKELY(node->operation == TRACE_FIELD && !input->swapped &&
               (uint64_t)node->offset + node->size <= sample->raw_size)) {
        if (node->size == sizeof(uint64_t))
            return load_u64(sample->raw + node->offset);
        if (node->size == sizeof(uint32_t))
            return load_u32(sample->raw + node->offset);
    }
    return evaluate(node, input);
}

static bool is_plain(char character, bool keeps_layout)
{
    return (character >= ' ' && character <= '~') ||
           (keeps_layout && (character == '\n' || character == '\t'));
}

void trace_add_text(struct text *output, const char *text, size_t size, bool keeps_layout)
{
    for (const char *end = text + strnlen(text, size), *next = text; next < end; text = next) {
        while (next < end && is_plain(*next, keeps_layout))
            next++;
        text_add_bytes(output, text, (size_t)(next - text));
        for (text = next; next < end && !is_plain(*next, keeps_layout);)
            next++;
        if (UNLIKELY(next > text)) {
            AUTO_FREE char *unusual = mem_strndup(text, (size_t)(next - text));
            output->failed |= !unusual;
            text_add_name(output, unusual ?: "");
        }
    }
}

static void add_raw_string(const struct trace_input *input, uint64_t offset, size_t size,
                           struct text *output)
{
    struct cursor raw = raw_from(input, offset);
    trace_add_text(output, (const char *)raw.next, MIN(size, cursor_left(&raw)), false);
}

static inline void add_address(struct text *output, uint64_t value)
{
    char *to = text_reserve(output, 2 + DIGITS_ROOM);
    if (LIKELY(to))
        text_advance(output, put_hex(mempcpy(to, "0x", 2), value, 0));
}

/* A name whose value is not known is negative, and stands for no flags at all. */
static void add_flags(const struct trace_node *node, uint64_t value, struct text *output)
{
    const char *separator = "";

    for (uint32_t i = 0; i < node->name_count && (value || !*separator); i++) {
        const struct trace_name *name = &node->names[i];
        if (!value && (int64_t)name->value < 0 && !*separator) {
            text_add(output, name->text);
            return;
        }
        if ((int64_t)name->value > 0 && (value & name->value) == name->value) {
            text_add(output, separator);
            text_add(output, name->text);
            separator = node->text;
            value &= ~name->value;
        }
    }
    if (value) {
        text_add(output, separator);
        add_address(output, value);
    }
}

static void add_symbolic(const struct trace_node *node, uint64_t value, struct text *output)
{
    for (uint32_t i = 0; i < node->name_count; i++) {
        if (node->names[i].value == value) {
            text_add(output, node->names[i].text);
            return;
        }
    }
    add_address(output, value);
}

static void add_string(const struct trace_node *node, const struct trace_input *input,
                       struct text *output)
{
    while (node->operation == TRACE_CHOICE)
        node = node->operands[evaluate(node->operands[0], input) ? 1 : 2];

    if (node->operation == TRACE_LITERAL) {
        text_add(output, node->text);
    } else if (node->operation == TRACE_INLINE_STRING) {
        add_raw_string(input, node->offset, node->size ?: SIZE_MAX, output);
    } else if (node->operation == TRACE_LOCATED_STRING) {
        uint64_t place = read_number(input, node->offset, node->size);
        add_raw_string(input, node->value + (place & 0xffff), place >> 16, output);
    } else if (node->operation == TRACE_KERNEL_STRING) {
        uint64_t address = read_number(input, node->offset, node->size);
        const char *known = map_get_pointer(input->kernel_strings, address);
        if (known)
            trace_add_text(output, known, SIZE_MAX, false);
        else
            text_add_hex(output, address, 0);
    } else if (node->operation == TRACE_FLAGS) {
        add_flags(node, evaluate(node->operands[0], input), output);
    } else {
        add_symbolic(node, evaluate(node->operands[0], input), output);
    }
}

/* Widens what was added since `start`. Zeros go after its first `prefix` bytes. */
static inline void pad(const struct trace_step *step, size_t start, size_t prefix,
                       struct text *output)
{
    size_t length = output->size - start;
    if (LIKELY(length >= step->width))
        return;

    size_t missing = step->width - length;
    text_add_repeated(output, ' ', missing);
    if (step->aligns_left || output->failed)
        return;
    prefix = step->pads_with_zeros ? prefix : 0;
    char *gap = output->bytes + start + prefix;
    memmove(gap + missing, gap, length - prefix);
    memset(gap, step->pads_with_zeros ? '0' : ' ', missing);
}

/* Returns the length of the sign or the base. */
static size_t add_number(const struct trace_step *step, uint64_t value, struct text *output)
{
    unsigned unused_bits = 64 - step->bits;
    int64_t with_sign = (int64_t)(value << unused_bits) >> unused_bits;
    size_t start = output->size;

    value &= UINT64_MAX >> unused_bits;
    if (step->conversion == 'd') {
        text_add_signed(output, with_sign, 0);
        return with_sign < 0;
    }
    if (step->conversion == 'u') {
        text_add_unsigned(output, value, 0);
        return 0;
    }
    bool shows_base = step->shows_base && value;
    if (step->conversion == 'o') {
        text_printf(output, "%s%llo", shows_base ? "0" : "", (unsigned long long)value);
        return 0;
    }
    if (shows_base)
        text_add(output, "0x");
    text_add_hex(output, value, 0);
    for (size_t i = start; step->conversion == 'X' && i < output->size; i++)
        output->bytes[i] = (char)toupper(output->bytes[i]);
    return shows_base ? 2 : 0;
}

int trace_find_function(const struct delivery *delivery, uint64_t address, const char **name,
                        uint64_t *offset)
{
    const struct symbol *symbol;
    struct frame frame;

    TRY(resolve_frame(delivery, PERF_RECORD_MISC_KERNEL, address, false, &frame));
    TRY(location_symbol(frame.location, &symbol));
    *name = symbol ? symbol->name : NULL;
    *offset = symbol ? frame.location->key.offset - symbol->start : 0;
    return 0;
}

static int add_pointer(const struct trace_step *step, const struct trace_input *input,
                       struct text *output)
{
    uint64_t address = evaluate_argument(step, input);
    const char *function = NULL;
    uint64_t offset = 0;

    if (step->conversion != 'p')
        TRY(trace_find_function(input->delivery, address, &function, &offset));
    if (function)
        trace_add_text(output, function, SIZE_MAX, false);
    else if (address || step->conversion != 'p')
        add_address(output, address);
    else
        text_add(output, "(nil)");
    if (function && step->conversion == 'S') {
        text_add_char(output, '+');
        add_address(output, offset);
    }
    return 0;
}

int trace_program_run(const struct trace_step *first, const struct trace_input *input,
                      struct text *output)
{
    for (const struct trace_step *step = first; step; step = step->next) {
        char *to = text_reserve(output, step->text_size + TRACE_TEXT_BLOCK);
        if (UNLIKELY(!to))
            return out_of_memory();
        for (size_t done = 0; done < step->text_size; done += TRACE_TEXT_BLOCK)
            memcpy(to + done, step->text + done, TRACE_TEXT_BLOCK);
        output->size += step->text_size;
        if (!step->argument)
            continue;

        size_t start = output->size;
        if (step->conversion == 's') {
            add_string(step->argument, input, output);
            pad(step, start, 0, output);
        } else if (step->bits) {
            pad(step, start, add_number(step, evaluate_argument(step, input), output), output);
        } else {
            TRY(add_pointer(step, input, output));
        }
    }
    return 0;
}

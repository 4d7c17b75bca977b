#include "views/tracepoint/fields.h"

#include "build_options.h"
#include "format/synthetic.h"
#include "views/tracepoint/program.h"

struct cursor trace_field_value(const struct trace_field *field, const struct sample *sample)
{
    const struct cursor raw = cursor_over(sample->raw, sample->raw_size, field->swapped);
    struct cursor rest = raw;
    size_t size = field->size;

    cursor_take(&rest, field->offset);
    if (field->is_located) {
        uint32_t location = cursor_u32(&rest);
        if (rest.overrun)
            return rest;
        if (!field->is_relative)
            rest = raw;
        cursor_take(&rest, location & UINT16_MAX);
        size = location >> 16;
    } else if (!size) {
        size = cursor_left(&rest); /* an array that ends the record */
    }
    return rest.overrun ? rest : cursor_split(&rest, size);
}

uint64_t trace_field_take(const struct trace_field *field, struct cursor *value)
{
    uint64_t number = cursor_unsigned(value, field->element_size);
    uint64_t sign = UINT64_C(1) << (8 * field->element_size - 1);

    return field->kind == FIELD_KIND_SIGNED ? (number ^ sign) - sign : number;
}

void trace_field_add_text(struct cursor value, struct text *output)
{
    trace_add_text(output, (const char *)value.next, cursor_left(&value), false);
}

const struct trace_field *trace_fields_of_synthetic(const struct event *event)
{
    static const struct trace_field payload[] = {{"payload", 4, 8, 8, FIELD_KIND_ADDRESS}, {0}};
    static const struct trace_field ratio[] = {{"ratio", 0, 1, 1}, {"khz", 4, 4, 4}, {0}};
    static const struct trace_field sync[] = {{"offset", 4, 8, 8, FIELD_KIND_ADDRESS}, {0}};
    static const struct trace_field *const by_kind[SYNTHETIC_KINDS] = {
        [SYNTHETIC_PTWRITE] = payload, [SYNTHETIC_MWAIT] = payload, [SYNTHETIC_PWRE] = payload,
        [SYNTHETIC_PWRX] = payload,    [SYNTHETIC_CBR] = ratio,     [SYNTHETIC_PSB] = sync,
    };

    return event->attr.type == EVENT_TYPE_SYNTHETIC && event->attr.config < SYNTHETIC_KINDS
               ? by_kind[event->attr.config]
               : NULL;
}

#if HAVE_LIBTRACEEVENT

#include <traceevent/event-parse.h>

static bool is_integer_size(unsigned size)
{
    return size && size <= sizeof(uint64_t) && !(size & (size - 1));
}

/* Many an address is declared as an unsigned long, and only the way it is printed tells. */
static bool is_shown_in_hex(const struct trace_field *field, const struct trace_step *step)
{
    for (; step; step = step->next)
        if (step->argument && step->argument->operation == TRACE_FIELD &&
            step->argument->offset == field->offset && strchr("xXpSf", step->conversion))
            return true;
    return false;
}

static struct trace_field describe(const struct tep_format_field *from,
                                   const struct trace_step *program)
{
    struct trace_field field = {.offset = (uint32_t)from->offset,
                                .size = (uint32_t)from->size,
                                .is_located = from->flags & TEP_FIELD_IS_DYNAMIC,
                                .is_relative = from->flags & TEP_FIELD_IS_RELATIVE};

    /* A value of an odd size, such as a struct, is an array of bytes. */
    field.is_array =
        field.is_located || from->flags & TEP_FIELD_IS_ARRAY || !is_integer_size(field.size);
    unsigned size = from->flags & TEP_FIELD_IS_ARRAY ? from->elementsize : field.size;
    field.element_size = is_integer_size(size) ? (uint8_t)size : 1;

    /* The library also takes an array of u8, such as a network address, for a string. */
    bool is_char = strstr(from->type, "char") && !strstr(from->type, "unsigned");
    bool is_pointer = from->flags & TEP_FIELD_IS_POINTER && is_integer_size(size);
    bool is_wide = field.element_size == sizeof(uint64_t);
    if (field.is_array && is_char && !is_pointer)
        field.kind = FIELD_KIND_TEXT;
    else if (is_pointer || (is_wide && (field.is_array || is_shown_in_hex(&field, program))))
        field.kind = FIELD_KIND_ADDRESS;
    else if (from->flags & TEP_FIELD_IS_SIGNED)
        field.kind = FIELD_KIND_SIGNED;
    return field;
}

const struct trace_field *trace_fields_compile(const struct tep_event *format,
                                               const struct trace_step *program, bool swapped,
                                               struct arena *arena)
{
    const struct tep_format_field *from;
    size_t count = 0;

    for (from = format->format.fields; from; from = from->next)
        count++;
    struct trace_field *fields = arena_array(arena, count + 1, sizeof(*fields));
    struct trace_field *field = fields;

    for (from = format->format.fields; fields && from; from = from->next, field++) {
        AUTO_TEXT struct text name = {0};

        text_add_name(&name, from->name);
        *field = describe(from, program);
        field->swapped = swapped;
        field->name = arena_strdup(arena, text_string(&name));
        if (!field->name || text_status(&name) < 0)
            return NULL;
    }
    return fields;
}

#endif

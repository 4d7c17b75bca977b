#include "format/tracepoint/field_name.h"

#include "base/parse.h"

int field_name_parse(const char *typed, struct field_name *name)
{
    const char *dot = strrchr(typed, '.');
    const char *field = dot ? dot + 1 : typed;
    size_t size = strcspn(field, "/");

    *name = (struct field_name){.is_raw = field[size]};
    if (strlen(typed) >= FIELD_NAME_ROOM || (name->is_raw && strcmp(field + size, "/raw") != 0))
        return failure(EINVAL, "'%s' is not FIELD, EVENT.FIELD or either with /raw", typed);
    memcpy(name->event, typed, dot ? (size_t)(dot - typed) : 0);
    memcpy(name->field, field, size);
    if (strcmp(name->field, "trace_fields") == 0)
        strcpy(name->field, "*");
    return 0;
}

/* A full name, with its colon, means no event that merely starts with it. */
static bool names_event(const char *typed, const struct event *event)
{
    uint64_t number;

    if (typed[0] == '%')
        return parse_unsigned(typed + 1, &number) == 0 && number == event->index + UINT64_C(1);
    return strchr(typed, ':') ? strcmp(event->name, typed) == 0 : !!strstr(event->name, typed);
}

int field_name_find(const struct field_name *name, struct trace_formats *formats,
                    const struct event *event, const struct trace_field **field)
{
    const struct trace_program *program;

    *field = NULL;
    if (!names_event(name->event, event))
        return 0;
    if (!field_name_is_star(name))
        return trace_formats_find_field(formats, event, name->field, field);

    TRY(trace_formats_find(formats, event, &program));
    *field = program && program->own_fields->name ? program->own_fields : NULL;
    return 0;
}

int field_names_find(const struct field_names *names, unsigned slot, struct trace_formats *formats,
                     const struct event *event, const struct trace_field **field)
{
    *field = NULL;
    for (unsigned i = 0; i < names->count; i++) {
        const struct field_name *name = &names->items[i];

        if (field_name_is_star(name) ? slot < NAMED_FIELD_LIMIT : slot != i)
            continue;
        TRY(field_name_find(name, formats, event, field));
        for (unsigned passed = NAMED_FIELD_LIMIT; *field && passed < slot; passed++)
            *field = (*field)[1].name ? *field + 1 : NULL;
        if (*field)
            return name->is_raw;
    }
    return 0;
}

int field_name_check(const struct field_name *name, struct trace_formats *formats,
                     const char *complaint)
{
    AUTO_TEXT struct text message = {0};

    text_add(&message, complaint);
    vec_each(event, &formats->header->events) {
        const struct trace_program *program;
        const struct trace_field *field;

        TRY(field_name_find(name, formats, *event, &field));
        if (field)
            return 0;
        TRY(trace_formats_find(formats, *event, &program));
        if (!program || !names_event(name->event, *event))
            continue;
        text_printf(&message, "\n%s has", (*event)->name);
        for (field = program->own_fields; field->name; field++)
            text_printf(&message, " %s", field->name);
    }
    return text_status(&message) ?: failure(EINVAL, "%s", text_string(&message));
}

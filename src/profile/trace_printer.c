#include "profile/trace_printer.h"

#include "format/synthetic.h"
#include "format/tracepoint/formats.h"
#include "machine/resolver.h"

struct trace_printer {
    const struct session *session;
    struct trace_formats *formats;
    VEC(const struct trace_program *) by_event; /* NULL for one without a format */
    bool has_noted;
};

int trace_printer_new(const struct session *session, struct trace_printer **printer)
{
    if (!(*printer = mem_new(struct trace_printer)))
        return -ENOMEM;
    (*printer)->session = session;
    (*printer)->formats = session_formats(session);
    return 0;
}

void trace_printer_free(struct trace_printer *printer)
{
    vec_release(&printer->by_event);
    free(printer);
}

int trace_printer_add_event(struct trace_printer *printer, const struct event *event)
{
    while (printer->by_event.count <= event->index)
        TRY(vec_push(&printer->by_event, NULL));
    if (event->attr.type != PERF_TYPE_TRACEPOINT)
        return 0;

    TRY(trace_formats_find(printer->formats, event, &printer->by_event.items[event->index]));
    if (!printer->by_event.items[event->index] && !printer->has_noted) {
        printer->has_noted = true;
        notify(session_options(printer->session)->notifier,
               "the recording has no usable format for %s, so its fields are not shown",
               event->name);
    }
    return 0;
}

struct function_search {
    const struct delivery *delivery;
    bool *is_lasting;
};

static int find_function(const void *context, uint64_t address, const char **name, uint64_t *offset)
{
    const struct function_search *search = context;
    const struct symbol *symbol;
    struct frame frame;

    TRY(resolve_frame(search->delivery, PERF_RECORD_MISC_KERNEL, address, false, &frame));
    TRY(location_symbol(frame.location, &symbol));
    *search->is_lasting &= binary_spec(frame.location->key.binary)->kind == BINARY_KERNEL;
    *name = symbol ? symbol->name : NULL;
    *offset = symbol ? frame.location->key.offset - symbol->start : 0;
    return 0;
}

static ALWAYS_INLINE int print(const struct trace_formats *formats,
                               const struct trace_program *program, struct function_search search,
                               struct text *output)
{
    const struct sample *sample = &search.delivery->sample;
    struct trace_kernel kernel = {&formats->kernel_strings, find_function, &search};

    if (!program || !sample->raw_size)
        return 0;
    return trace_program_run(program, sample->raw, sample->raw_size, &kernel, output);
}

int trace_print(struct trace_printer *printer, const struct delivery *delivery, struct text *output)
{
    return print(printer->formats, printer->by_event.items[delivery->sample.event->index],
                 (struct function_search){delivery, &(bool){true}}, output);
}

int trace_print_with(const struct session *session, const struct trace_program *program,
                     const struct delivery *delivery, struct text *output, bool *is_lasting)
{
    return print(session_formats(session), program, (struct function_search){delivery, is_lasting},
                 output);
}

/* For ptwrite and the other events of a hardware trace. NULL for any other event. */
static const struct trace_field *fields_of_synthetic(const struct event *event)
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

const struct trace_field *trace_fields(const struct trace_printer *printer,
                                       const struct event *event)
{
    const struct trace_program *program = printer->by_event.items[event->index];
    return program ? program->own_fields : fields_of_synthetic(event);
}

void trace_list_fields(const struct trace_printer *printer, const struct event *event,
                       struct text *output)
{
    const struct trace_program *program = printer->by_event.items[event->index];

    for (const struct trace_field *field = program ? program->own_fields : NULL;
         field && field->name; field++) {
        text_add(output, field->name);
        text_add(output, field[1].name ? "," : "");
    }
}

#include "views/trace/printer.h"

#include "build_options.h"

#if HAVE_LIBTRACEEVENT

#include "format/tracing_data.h"
#include "views/trace/program.h"
#include "views/trace/screen.h"

#include <traceevent/event-parse.h>

/* The library trusts the offsets and lengths in a record. Each has 16 bits, so this covers all. */
enum {
    PADDED_RAW_SIZE = 4 << 16
};

struct tracepoint {
    struct tep_event *format;         /* NULL if there is none */
    const struct trace_step *program; /* NULL if only the library can print it */
};

struct trace_printer {
    const struct session *session;
    VEC(struct tracepoint) tracepoints; /* by event index */
    struct tracing_data data;
    struct map kernel_strings;
    struct arena arena;
    bool has_noted;

    pthread_mutex_t lock; /* for the rest */
    struct tep_handle *library;
    const struct delivery *delivery;
    struct trace_seq printed;
    uint8_t *padded_raw;
};

int trace_printer_new(const struct session *session, struct trace_printer **printer)
{
    if (!(*printer = mem_new(struct trace_printer)))
        return -ENOMEM;
    (*printer)->session = session;
    pthread_mutex_init(&(*printer)->lock, NULL);
    return 0;
}

void trace_printer_free(struct trace_printer *printer)
{
    if (printer->library) {
        trace_seq_destroy(&printer->printed);
        tep_free(printer->library);
    }
    free(printer->padded_raw);
    pthread_mutex_destroy(&printer->lock);
    arena_release(&printer->arena);
    map_release(&printer->kernel_strings);
    tracing_data_release(&printer->data);
    vec_release(&printer->tracepoints);
    free(printer);
}

static char *resolve_for_library(void *context, unsigned long long *address, char **module)
{
    const struct trace_printer *printer = context;
    const char *name;
    uint64_t offset;

    if (trace_find_function(printer->delivery, *address, &name, &offset) < 0)
        return NULL;
    *address -= offset;
    *module = NULL;
    return (char *)(uintptr_t)name;
}

static int add_kernel_strings(struct trace_printer *printer)
{
    const struct cursor *list = &printer->data.kernel_strings;
    char *rest = arena_strndup(&printer->arena, (const char *)list->next, cursor_left(list));
    if (!rest)
        return -ENOMEM;

    for (char *line; (line = strtok_r(rest, "\n", &rest));) {
        uint64_t address = strtoull(line, &line, 16);
        if (!starts_with(line, " : \"") || !ends_with(line + 4, "\""))
            continue;
        if (tep_register_print_string(printer->library, line + 3, address) < 0)
            return out_of_memory();
        line[strlen(line) - (ends_with(line, "\\n\"") ? 3 : 1)] = '\0';
        TRY(map_put_pointer(&printer->kernel_strings, address, line + 4));
    }
    return 0;
}

static int start_library(struct trace_printer *printer)
{
    const struct feature *feature =
        &session_header(printer->session)->features[FEATURE_TRACING_DATA];
    bool is_big_endian = BYTE_ORDER == BIG_ENDIAN;

    /* A copy, since a pipe can replace a feature. */
    const void *bytes = arena_copy(&printer->arena, feature->bytes ?: "", feature->size);
    if (!bytes || !(printer->padded_raw = mem_zeroed(1, PADDED_RAW_SIZE)))
        return -ENOMEM;
    TRY(tracing_data_parse(bytes, feature->size, &printer->data));
    if (!(printer->library = tep_alloc()))
        return out_of_memory();

    trace_seq_init(&printer->printed);
    tep_set_local_bigendian(printer->library, is_big_endian);
    tep_set_file_bigendian(printer->library, is_big_endian != printer->data.swapped);
    tep_set_long_size(printer->library, printer->data.long_size);
    if (tep_set_function_resolver(printer->library, resolve_for_library, printer) < 0)
        return out_of_memory();
    return add_kernel_strings(printer);
}

static bool fields_fit_a_record(const struct tep_format_field *field)
{
    for (; field; field = field->next)
        if ((unsigned)field->offset > RECORD_MAX_SIZE || (unsigned)field->size > RECORD_MAX_SIZE)
            return false;
    return true;
}

static struct tep_event *parse_format(struct trace_printer *printer, const struct event *event)
{
    const struct tracepoint_format *format = tracing_data_find(&printer->data, event);
    if (!format)
        return NULL;

    /* When only the print format is beyond it, the library keeps the event and shows its fields. */
    struct tep_event *parsed = tep_find_event(printer->library, (int)format->id);
    if (!parsed)
        tep_parse_format(printer->library, &parsed, format->text, trace_format_safe_size(format),
                         format->system);
    return parsed && fields_fit_a_record(parsed->format.common_fields) &&
                   fields_fit_a_record(parsed->format.fields)
               ? parsed
               : NULL;
}

int trace_printer_add_event(struct trace_printer *printer, const struct event *event)
{
    while (printer->tracepoints.count <= event->index)
        TRY(vec_push(&printer->tracepoints, (struct tracepoint){0}));
    if (event->attr.type != PERF_TYPE_TRACEPOINT)
        return 0;
    if (!printer->library)
        TRY(start_library(printer));

    struct tracepoint *tracepoint = &printer->tracepoints.items[event->index];
    if ((tracepoint->format = parse_format(printer, event))) {
        tracepoint->program = trace_program_compile(tracepoint->format, &printer->arena);
    } else if (!printer->has_noted) {
        printer->has_noted = true;
        notify(session_options(printer->session)->notifier,
               "the recording has no usable format for %s, so its fields are not shown",
               event->name);
    }
    return 0;
}

static void print_with_library(struct trace_printer *printer, const struct delivery *delivery,
                               struct text *output)
{
    const struct sample *sample = &delivery->sample;
    struct tep_record record = {
        .data = printer->padded_raw, .size = (int)sample->raw_size, .cpu = sample->cpu};

    pthread_mutex_lock(&printer->lock);
    printer->delivery = delivery;
    memcpy(printer->padded_raw, sample->raw, sample->raw_size);
    trace_seq_reset(&printer->printed);
    tep_print_event(printer->library, &printer->printed, &record, "%s", TEP_PRINT_INFO);
    trace_add_text(output, printer->printed.buffer, printer->printed.len, true);
    memset(printer->padded_raw, 0, sample->raw_size);
    pthread_mutex_unlock(&printer->lock);
}

int trace_print(struct trace_printer *printer, const struct delivery *delivery, struct text *output)
{
    const struct tracepoint *tracepoint =
        &printer->tracepoints.items[delivery->sample.event->index];
    struct trace_input input = {delivery, &printer->kernel_strings, printer->data.swapped};

    if (!tracepoint->format || !delivery->sample.raw_size)
        return 0;
    if (LIKELY(tracepoint->program))
        return trace_program_run(tracepoint->program, &input, output);
    print_with_library(printer, delivery, output);
    return 0;
}

void trace_list_fields(const struct trace_printer *printer, const struct event *event,
                       struct text *output)
{
    const struct tep_event *format = printer->tracepoints.items[event->index].format;

    for (const struct tep_format_field *field = format ? format->format.fields : NULL; field;
         field = field->next) {
        text_add_name(output, field->name);
        text_add(output, field->next ? "," : "");
    }
}

#endif

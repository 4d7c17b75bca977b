#include "views/tracepoint/printer.h"

#include "build_options.h"

#if HAVE_LIBTRACEEVENT

#include "base/lack_of_memory.h"
#include "format/tracing_data.h"
#include "views/tracepoint/program.h"
#include "views/tracepoint/quarantine.h"

#include <traceevent/event-parse.h>

/* The library trusts the offsets and lengths in a record. Each has 16 bits, so this covers all. */
enum {
    PADDED_RAW_SIZE = 4 << 16,
    TRIAL_RAW_SIZE = 1024,
};

/* The library crashes on many a damaged format, so each is tried in quarantine, in both ways. */
enum extent {
    WHOLE,
    FIELDS_ONLY,
    EXTENT_COUNT,
};

struct tracepoint {
    struct tep_event *format;         /* NULL if there is none */
    const struct trace_step *program; /* NULL if only the library can print it */
    const struct trace_node *guard;   /* then, whether it can print a record */
    const struct trace_field *fields;
};

struct trace_printer {
    const struct session *session;
    VEC(struct tracepoint) tracepoints; /* by event index */
    struct tracing_data data;
    bool *is_safe; /* by format and extent */
    struct map kernel_strings;
    struct arena arena;
    bool has_noted;

    pthread_mutex_t lock; /* for the rest */
    struct tep_handle *library;
    const struct delivery *delivery;
    struct trace_seq printed;
    uint8_t *padded_raw;
};

/* The library's parser keeps its state in globals, which all sessions share. */
static pthread_mutex_t parser_lock = PTHREAD_MUTEX_INITIALIZER;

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

static bool fields_fit_a_record(const struct tep_format_field *field)
{
    for (; field; field = field->next)
        if ((unsigned)field->offset > RECORD_MAX_SIZE || (unsigned)field->size > RECORD_MAX_SIZE)
            return false;
    return true;
}

static struct tep_handle *new_library(const struct tracing_data *data)
{
    bool is_big_endian = BYTE_ORDER == BIG_ENDIAN;
    struct tep_handle *library = tep_alloc();

    if (library) {
        tep_set_local_bigendian(library, is_big_endian);
        tep_set_file_bigendian(library, is_big_endian != data->swapped);
        tep_set_long_size(library, data->long_size);
    }
    return library;
}

/*
 * __print_flags() and __print_symbolic() each set a global that the next field clears, even in
 * another format. A format must parse as it did in quarantine, whatever came before it.
 */
static void reset_parser(void)
{
    static const char text[] = "name: a\nID: 1\nformat:\n\tfield:int a;\toffset:0;\tsize:4;\n\n\n"
                               "print fmt: \"%d%d\", REC->a, REC->a\n";
    struct tep_handle *scratch = tep_alloc();

    if (scratch)
        tep_parse_event(scratch, text, strlen(text), "a");
    tep_free(scratch);
}

/* When only the print format is beyond it, the library keeps the event and shows its fields. */
static struct tep_event *parse(struct tep_handle *library, const struct tracepoint_format *format,
                               enum extent extent)
{
    static const char label[] = "\nprint fmt:";
    const char *print =
        extent == WHOLE ? NULL : memmem(format->text, format->size, label, strlen(label));
    size_t size = print ? (size_t)(print - format->text) + strlen(label) : format->size;
    struct tep_event *parsed = NULL;

    reset_parser();
    tep_parse_format(library, &parsed, format->text, size, format->system);
    return parsed;
}

static struct tracepoint compile(struct tep_event *format, struct arena *arena)
{
    const struct trace_step *program = trace_program_compile(format, arena);
    return (struct tracepoint){format, program,
                               program ? NULL : trace_guard_compile(format, arena)};
}

/* The library goes by the type in the record, which damage can make another event's. */
static void print_padded(const struct tracepoint *tracepoint, const struct trace_input *input,
                         uint8_t *padded_raw, struct trace_seq *printed)
{
    const struct sample *sample = &input->delivery->sample;
    struct tep_handle *library = tracepoint->format->tep;
    struct tep_record record = {
        .data = padded_raw, .size = (int)sample->raw_size, .cpu = sample->cpu};

    trace_seq_reset(printed);
    if (tracepoint->guard && trace_evaluate(tracepoint->guard, input) &&
        tep_find_event_by_record(library, &record) == tracepoint->format) {
        tep_print_event(library, printed, &record, "%s", TEP_PRINT_INFO);
    } else {
        trace_seq_puts(printed, "[FAILED TO PARSE]");
        tep_print_fields(printed, record.data, record.size, tracepoint->format);
    }
}

/* Does all that will be done with a format, on records of zeros and of ones. */
static bool try_format(void *context, size_t attempt)
{
    struct trace_printer *printer = context;
    if (attempt % EXTENT_COUNT == FIELDS_ONLY && printer->is_safe[attempt - 1])
        return true;

    struct tep_handle *library = new_library(&printer->data);
    const struct tracepoint_format *text = &printer->data.formats.items[attempt / EXTENT_COUNT];
    struct tep_event *format = library ? parse(library, text, attempt % EXTENT_COUNT) : NULL;
    if (!format || (uint64_t)format->id != text->id ||
        !fields_fit_a_record(format->format.common_fields) ||
        !fields_fit_a_record(format->format.fields))
        return false;

    struct tracepoint tracepoint = compile(format, &printer->arena);
    struct delivery delivery = {.sample = {.raw = printer->padded_raw, .raw_size = TRIAL_RAW_SIZE}};
    struct trace_input input = {&delivery, &printer->kernel_strings, printer->data.swapped};
    for (int byte = 0; byte <= UINT8_MAX && !tracepoint.program; byte += UINT8_MAX) {
        memset(printer->padded_raw, byte, TRIAL_RAW_SIZE);
        format->id = tep_data_type(library, &(struct tep_record){.data = printer->padded_raw});
        print_padded(&tracepoint, &input, printer->padded_raw, &printer->printed);
        tep_print_fields(&printer->printed, printer->padded_raw, TRIAL_RAW_SIZE, format);
    }
    tep_free(library);
    return printer->is_safe[attempt] = true;
}

static int start_library(struct trace_printer *printer)
{
    const struct feature *feature =
        &session_header(printer->session)->features[FEATURE_TRACING_DATA];

    /* A copy, since a pipe can replace a feature. */
    const void *bytes = arena_copy(&printer->arena, feature->bytes ?: "", feature->size);
    if (!bytes || !(printer->padded_raw = mem_zeroed(1, PADDED_RAW_SIZE)))
        return -ENOMEM;
    TRY(tracing_data_parse(bytes, feature->size, &printer->data));
    size_t attempts = printer->data.formats.count * EXTENT_COUNT;
    if (!(printer->is_safe = arena_array(&printer->arena, attempts + 1, sizeof(bool))))
        return -ENOMEM;
    if (!(printer->library = new_library(&printer->data)))
        return out_of_memory();

    trace_seq_init(&printer->printed);
    if (printer->printed.state != TRACE_SEQ__GOOD)
        return out_of_memory();
    TRY(quarantine_run(try_format, printer, attempts, printer->is_safe));
    if (tep_set_function_resolver(printer->library, resolve_for_library, printer) < 0)
        return out_of_memory();
    return add_kernel_strings(printer);
}

static struct tep_event *parse_format(struct trace_printer *printer, const struct event *event)
{
    const struct tracepoint_format *format = tracing_data_find(&printer->data, event);
    if (!format)
        return NULL;

    const bool *is_safe = &printer->is_safe[(format - printer->data.formats.items) * EXTENT_COUNT];
    if (!is_safe[WHOLE] && !is_safe[FIELDS_ONLY])
        return NULL;
    return tep_find_event(printer->library, (int)format->id)
               ?: parse(printer->library, format, is_safe[WHOLE] ? WHOLE : FIELDS_ONLY);
}

int trace_printer_add_event(struct trace_printer *printer, const struct event *event)
{
    while (printer->tracepoints.count <= event->index)
        TRY(vec_push(&printer->tracepoints, (struct tracepoint){0}));
    if (event->attr.type != PERF_TYPE_TRACEPOINT)
        return 0;

    pthread_mutex_lock(&parser_lock);
    int result = printer->library ? 0 : start_library(printer);
    /* The library drops what it has no memory for, and only errno tells. */
    errno = 0;
    struct tep_event *format = result < 0 ? NULL : parse_format(printer, event);
    if (errno == ENOMEM)
        result = out_of_memory();
    pthread_mutex_unlock(&parser_lock);
    TRY(result);

    if (format) {
        struct tracepoint *tracepoint = &printer->tracepoints.items[event->index];
        TRY_ALLOCATING(!(*tracepoint = compile(format, &printer->arena)).program);
        tracepoint->fields = trace_fields_compile(format, tracepoint->program,
                                                  printer->data.swapped, &printer->arena);
        if (!tracepoint->fields)
            return -ENOMEM;
    } else if (!printer->has_noted) {
        printer->has_noted = true;
        notify(session_options(printer->session)->notifier,
               "the recording has no usable format for %s, so its fields are not shown",
               event->name);
    }
    return 0;
}

static void print_with_library(struct trace_printer *printer, const struct tracepoint *tracepoint,
                               const struct trace_input *input, struct text *output)
{
    const struct sample *sample = &input->delivery->sample;

    pthread_mutex_lock(&printer->lock);
    printer->delivery = input->delivery;
    memcpy(printer->padded_raw, sample->raw, sample->raw_size);
    errno = 0;
    print_padded(tracepoint, input, printer->padded_raw, &printer->printed);
    output->failed |= errno == ENOMEM || printer->printed.state != TRACE_SEQ__GOOD;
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
    print_with_library(printer, tracepoint, &input, output);
    return 0;
}

const struct trace_field *trace_fields(const struct trace_printer *printer,
                                       const struct event *event)
{
    return printer->tracepoints.items[event->index].fields ?: trace_fields_of_synthetic(event);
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

/* The printer of a build without libtraceevent, which says once what is missing. */
#include "build_options.h"
#include "views/tracepoint/printer.h"

#if !HAVE_LIBTRACEEVENT

struct trace_printer {
    const struct notifier *notifier; /* NULL once it has been told */
};

int trace_printer_new(const struct session *session, struct trace_printer **printer)
{
    if (!(*printer = mem_new(struct trace_printer)))
        return -ENOMEM;
    (*printer)->notifier = session_options(session)->notifier;
    return 0;
}

void trace_printer_free(struct trace_printer *printer)
{
    free(printer);
}

int trace_printer_add_event(struct trace_printer *printer, const struct event *event)
{
    if (event->attr.type == PERF_TYPE_TRACEPOINT)
        notify(TAKE(printer->notifier),
               "the fields of tracepoints are not shown: perk was built without libtraceevent");
    return 0;
}

int trace_print(struct trace_printer *printer, const struct delivery *delivery, struct text *output)
{
    (void)printer;
    (void)delivery;
    (void)output;
    return 0;
}

const struct trace_field *trace_fields(const struct trace_printer *printer,
                                       const struct event *event)
{
    (void)printer;
    return trace_fields_of_synthetic(event);
}

void trace_list_fields(const struct trace_printer *printer, const struct event *event,
                       struct text *output)
{
    (void)printer;
    (void)event;
    (void)output;
}

#endif

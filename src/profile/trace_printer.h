/* Prints the fields of tracepoint samples, by the formats in the recording's tracing data. */
#pragma once

#include "format/tracepoint/program.h"
#include "session/session.h"

struct trace_printer;

/* It refers to the session, which outlives it. */
MUST_CHECK int trace_printer_new(const struct session *session, struct trace_printer **printer);
void trace_printer_free(struct trace_printer *printer);
DEFINE_AUTO(trace_printer)

/* Call it for an event of any type before its samples, while no worker is running. */
MUST_CHECK int trace_printer_add_event(struct trace_printer *printer, const struct event *event);

/* Any worker may call it. It adds nothing for an event that has no format. */
MUST_CHECK int trace_print(struct trace_printer *printer, const struct delivery *delivery,
                           struct text *output);

/*
 * Likewise, with one of the session's programs. It clears `is_lasting` if the same raw data could
 * print otherwise at another time.
 */
MUST_CHECK int trace_print_with(const struct session *session, const struct trace_program *program,
                                const struct delivery *delivery, struct text *output,
                                bool *is_lasting);

/* The fields of an added event, or NULL if it has no format. */
const struct trace_field *trace_fields(const struct trace_printer *printer,
                                       const struct event *event);

/* Adds the names of an added event's fields, with commas between. */
void trace_list_fields(const struct trace_printer *printer, const struct event *event,
                       struct text *output);

/* Prints the fields of tracepoint samples, by the formats in the recording's tracing data. */
#pragma once

#include "format/tracepoint/field_name.h"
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

/* Has TRACE_CHOSEN_FIELDS print these. Call it before any event is added; they outlive it. */
void trace_printer_choose(struct trace_printer *printer, const struct field_names *fields);

enum trace_part {
    TRACE_WHOLE,
    TRACE_CHOSEN_FIELDS, /* for each that the event has: its slot plus one, its text, and a NUL */
};

/*
 * Most samples repeat the raw data of a recent one, so a worker keeps a table of these. That is
 * NULL at first.
 */
struct known_trace {
    _Alignas(CACHE_LINE_SIZE) struct text text;
    uint32_t note; /* the caller's; 0 whenever the text is new */
    uint32_t kind; /* the event and the part; 0 if it is not to be used again */
    uint32_t size;
    uint8_t raw[148];
};

/* The result is valid until the table's next use. */
MUST_CHECK int trace_recall(const struct trace_printer *printer, struct known_trace **table,
                            const struct delivery *delivery, enum trace_part part,
                            struct known_trace **result);
void known_traces_free(struct known_trace *table);

/* What a text of TRACE_CHOSEN_FIELDS has for a slot, or "". */
const char *trace_chosen_field(const char *text, unsigned slot);

/* The fields of an added event, or NULL if it has no format. */
const struct trace_field *trace_fields(const struct trace_printer *printer,
                                       const struct event *event);

/* Adds the names of an added event's fields, with commas between. */
void trace_list_fields(const struct trace_printer *printer, const struct event *event,
                       struct text *output);

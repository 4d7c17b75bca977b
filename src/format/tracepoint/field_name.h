/* How a user names fields, as in perf: [EVENT.]FIELD[/raw], where FIELD may be a star. */
#pragma once

#include "format/tracepoint/formats.h"

enum {
    FIELD_NAME_ROOM = 128
};

struct field_name {
    char event[FIELD_NAME_ROOM]; /* a part of its name, or %N for the Nth; empty for every event */
    char field[FIELD_NAME_ROOM];
    bool is_raw;       /* shown as a plain value, not as the event's text has it */
    unsigned position; /* with a star: among the event's own fields */
};

/* The fields that a profile tells samples apart by. */
struct field_names {
    struct field_name items[32];
    size_t count;
};

MUST_CHECK int field_name_parse(const char *typed, struct field_name *name);

/* Yields NULL if the event has no such field, or is not the one that is named. */
MUST_CHECK int field_name_find(const struct field_name *name, struct trace_formats *formats,
                               const struct event *event, const struct trace_field **field);

/* Returns 1 if any of the recording's events has the field. */
MUST_CHECK int field_name_exists(const struct field_name *name, struct trace_formats *formats);

/* Lists the fields of the events that the name could mean, for a message. */
MUST_CHECK int field_name_list(const struct field_name *name, struct trace_formats *formats,
                               struct text *list);

/* How a user names fields, as in perf: [EVENT.]FIELD[/raw], where FIELD may be a star. */
#pragma once

#include "format/tracepoint/formats.h"

enum {
    FIELD_NAME_ROOM = 128,
    NAMED_FIELD_LIMIT = 16,
    FIELD_SLOT_LIMIT = NAMED_FIELD_LIMIT + 48,
};

struct field_name {
    char event[FIELD_NAME_ROOM]; /* a part of its name, or %N for the Nth; empty for every event */
    char field[FIELD_NAME_ROOM];
    bool is_raw; /* shown as a plain value, not as the event's text has it */
};

/*
 * The fields that samples are told apart by. Each has a slot, the same for every recording: the
 * place of its name, or for a star NAMED_FIELD_LIMIT plus its place among its event's own fields.
 */
struct field_names {
    struct field_name items[NAMED_FIELD_LIMIT];
    size_t count;
};

static inline bool field_name_is_star(const struct field_name *name)
{
    return name->field[0] == '*' && !name->field[1];
}

MUST_CHECK int field_name_parse(const char *typed, struct field_name *name);

/* Yields NULL if the event has no such field, or is not the named one. A star yields the first. */
MUST_CHECK int field_name_find(const struct field_name *name, struct trace_formats *formats,
                               const struct event *event, const struct trace_field **field);

/* Likewise for a slot. Returns 1 if the field is to be shown raw. */
MUST_CHECK int field_names_find(const struct field_names *names, unsigned slot,
                                struct trace_formats *formats, const struct event *event,
                                const struct trace_field **field);

/* Unless an event has the field, fails with `complaint` and the fields that there are. */
MUST_CHECK int field_name_check(const struct field_name *name, struct trace_formats *formats,
                                const char *complaint);

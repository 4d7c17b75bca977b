/* Which fields `script` prints for each kind of event, as -F chooses them. */
#pragma once

#include "base/text.h"
#include "format/event.h"

/* In the order that they are printed. */
enum field {
    FIELD_COMM,
    FIELD_PID,
    FIELD_TID,
    FIELD_CPU,
    FIELD_MISC,
    FIELD_TIME,
    FIELD_PERIOD,
    FIELD_EVENT,
    FIELD_FLAGS,
    FIELD_TRACE,
    FIELD_SYNTH,
    FIELD_ADDR,
    FIELD_IP,
    FIELD_SYM,
    FIELD_SYMOFF,
    FIELD_DSO,
    FIELD_DSOFF,
    FIELD_SRCLINE,
    FIELD_COUNT,
};

typedef uint64_t field_set;
#define FIELD(name) ((field_set)1 << FIELD_##name)

enum choice_kind {
    KIND_HARDWARE,
    KIND_SOFTWARE,
    KIND_TRACEPOINT,
    KIND_RAW,
    KIND_BREAKPOINT,
    KIND_SYNTHETIC,
    KIND_OTHER,
    KIND_COUNT,
};

/* A zeroed one gives perf's defaults. */
struct field_selection {
    struct field_choice {
        bool replaces_defaults;
        field_set added;
        field_set removed;
    } kinds[KIND_COUNT];
};

/* Applies one -F: "[KIND:]a,b" to replace the fields, or "[KIND:]+a,-b" to change them. */
MUST_CHECK int field_selection_apply(struct field_selection *selection, const char *list);

/* Fails if a field that was asked for by name was not recorded. An empty set hides the event. */
MUST_CHECK int field_selection_for_event(const struct field_selection *selection,
                                         const struct event *event, bool with_stacks,
                                         field_set *fields);

void field_selection_describe(struct text *help);

/* Which fields `script` prints for each kind of event, as -F chooses them. */
#pragma once

#include "base/text.h"
#include "format/header.h"

/* In the order that they are printed, except for a branch. */
enum field {
    FIELD_COMM,
    FIELD_PID,
    FIELD_TID,
    FIELD_CPU,
    FIELD_MISC,
    FIELD_TOD,
    FIELD_TIME,
    FIELD_PERIOD,
    FIELD_EVENT,
    FIELD_FLAGS,
    FIELD_CALLINDENT,
    FIELD_TRACE,
    FIELD_SYNTH,
    FIELD_ADDR,
    FIELD_DATA_SRC,
    FIELD_WEIGHT,
    FIELD_INS_LAT,
    FIELD_RETIRE_LAT,
    FIELD_CGROUP,
    FIELD_IP,
    FIELD_SYM,
    FIELD_SYMOFF,
    FIELD_DSO,
    FIELD_DSOFF,
    FIELD_SRCLINE,
    FIELD_IREGS,
    FIELD_UREGS,
    FIELD_BRSTACK,
    FIELD_BRSTACKSYM,
    FIELD_BRSTACKOFF,
    FIELD_BPF_OUTPUT,
    FIELD_INSNLEN,
    FIELD_INSN,
    FIELD_DISASM,
    FIELD_BRSTACKINSN,
    FIELD_BRSTACKINSNLEN,
    FIELD_BRSTACKDISASM,
    FIELD_PHYS_ADDR,
    FIELD_DATA_PAGE_SIZE,
    FIELD_CODE_PAGE_SIZE,
    FIELD_IPC,
    FIELD_SRCCODE,
    FIELD_COUNT,
};

typedef uint64_t field_set;
#define FIELD(name) ((field_set)1 << FIELD_##name)

#define PLACE_FIELDS \
    (FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO) | FIELD(DSOFF) | FIELD(SRCLINE))
#define INSTRUCTION_FIELDS (FIELD(INSNLEN) | FIELD(INSN) | FIELD(DISASM))
#define LISTING_FIELDS (FIELD(BRSTACKINSN) | FIELD(BRSTACKINSNLEN) | FIELD(BRSTACKDISASM))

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

/* The fields that were asked for by name, for any kind. */
field_set field_selection_named(const struct field_selection *selection);

/* What the events so far have taught about their kinds. It starts zeroed. */
struct kind_leaders {
    const struct event *first[KIND_COUNT];
    bool tracepoints_have_stacks;
};

void kind_leaders_add(struct kind_leaders *leaders, const struct event *event, bool with_stacks);

/* Fails if a field that was asked for by name was not recorded. An empty set hides the event. */
MUST_CHECK int field_selection_for_event(const struct field_selection *selection,
                                         const struct kind_leaders *leaders,
                                         const struct event *event, field_set *fields);

void field_selection_describe(struct text *help);

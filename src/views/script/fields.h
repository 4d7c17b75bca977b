/* The table of fields, and what their printers work with. */
#pragma once

#include "views/script/places.h"
#include "views/trace/printer.h"

struct line;

/* A printer adds its field to the line's output. */
typedef int field_printer(const struct line *line);

struct field_row {
    const char *name;
    field_printer *print; /* NULL if another row's printer covers it; rows may also share one */
    uint64_t needs;       /* any of these PERF_SAMPLE_* bits; 0 for none */
    const char *record_flag;
    const char *help;
};

extern const struct field_row field_table[FIELD_COUNT];

/* How the samples of one event are printed. */
struct plan {
    field_set fields;
    field_printer *printers[FIELD_COUNT + 1]; /* ends with NULL */
    struct text event_label;
    struct trace_printer *traces;
    bool with_stacks;
    bool nanoseconds;
    size_t place_style; /* index among the styles of all plans */
};

/* What one worker has rendered before. */
struct script_worker {
    _Alignas(CACHE_LINE_SIZE) struct rendered_cache
        comms[2];                   /* bare and padded, by the id of the name */
    VEC(struct place_cache) places; /* by style */
};

struct line {
    const struct delivery *delivery;
    const struct plan *plan;
    struct script_worker *worker;
    struct text *output;
};

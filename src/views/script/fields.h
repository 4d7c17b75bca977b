/* The table of fields, and what their printers work with. */
#pragma once

#include "profile/trace_printer.h"
#include "views/script/places.h"
#include "views/script/repeats.h"
#include "views/script/script.h"
#include "views/script/source_code.h"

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
struct line_plan {
    /* What is printed. */
    field_set fields;
    field_printer *printers[FIELD_COUNT + 1]; /* ends with NULL */
    size_t heading_count;                     /* the printers up to the event's name */
    bool with_stacks;
    bool has_relative_times;
    uint16_t shown_modes; /* the bits of a sample's misc that the heading shows */

    /* What the printers need from the command and the recording. */
    const struct script_options *options;
    struct trace_printer *traces;
    struct text event_label;
    char architecture[32];
    struct frame cut_marker;
    uint64_t wall_clock_offset;

    /* Which shortcuts apply. None changes the output. */
    bool copies_headings; /* see headings.h */
    bool resolves_ip;     /* by itself, so that the session need not for all samples of a trace */
    bool repeats;         /* see repeats.h */
    size_t place_style;   /* index among the styles of all plans */
    size_t target_style;  /* likewise */
};

/* What one worker has rendered before. */
struct script_worker {
    /* Bare and padded, by the id of the name. */
    _Alignas(CACHE_LINE_SIZE) struct rendered_cache comms[2];
    VEC(struct place_cache) places; /* by style */
    struct headings headings;
    struct repeats repeats;
    struct known_trace *known_traces;
};

/* What some fields keep from line to line. Asking for one makes the view serial. */
struct script_past {
    uint64_t time_origin;
    struct map cgroups; /* owned paths, by id */
    struct source_files sources;
};

struct line {
    const struct delivery *delivery;
    const struct frame *ip; /* resolved if a field needs it */
    const struct line_plan *plan;
    struct script_worker *worker;
    struct script_past *past;
    struct text *output;
};

/* Runs a list of printers, up to `end` or to a NULL. */
MUST_CHECK static inline int print_fields(const struct line *line, field_printer *const *print,
                                          field_printer *const *end)
{
    for (; print != end && *print; print++)
        TRY((*print)(line));
    return 0;
}

/* Resolves the sample's ip, runs the printers and ends the line. */
MUST_CHECK int print_resolved(const struct line *line, field_printer *const *printers,
                              struct text *output);

/* Adds spaces until the text has at least this size. */
static inline void pad_to(struct text *text, size_t size)
{
    text_add_repeated(text, ' ', size - MIN(size, text->size));
}

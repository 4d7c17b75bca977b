/* The table of fields, their printers, and what those work with. */
#pragma once

#include "profile/trace_printer.h"
#include "views/rendered.h"
#include "views/script/script.h"
#include "views/source_files.h"

#define HEADING_FIELDS (FIELD(FLAGS) - 1)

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
    bool copies_headings; /* see headings.c */
    bool resolves_ip;     /* by itself, so that the session need not for all samples of a trace */
    bool repeats;         /* see repeats.c */
    size_t place_style;   /* index among the styles of all plans */
    size_t target_style;  /* likewise */
};

struct place_style {
    field_set fields;
    bool in_stack; /* a line of its own, and one more for each inlined function */
    bool inlines;
    bool full_source_paths;
};

struct place_cache {
    struct place_style style;
    struct rendered_cache rendered; /* by location id; the variant is the address */
};

/* What one worker has rendered before. */
struct script_worker {
    /* Bare and padded, by the id of the name. */
    _Alignas(CACHE_LINE_SIZE) struct rendered_cache comms[2];
    VEC(struct place_cache) places; /* by style */
    struct heading *headings;       /* a hash table in which a newcomer evicts */
    struct rendered_cache heading_texts;
    struct tail *tails; /* likewise */
    struct rendered_cache tail_texts;
    struct known_trace *known_traces;
};

/* What some fields and flags keep from line to line. Asking for one makes the view serial. */
struct script_past {
    uint64_t time_origin;
    struct map cgroups; /* paths in `strings`, by id */
    struct arena strings;
    struct source_cache sources;
    struct map last_source_lines; /* by thread */
    struct map entry_levels;      /* by thread, plus one, while it is in a --graph-function */
    uint64_t last_time;
    uint64_t misordered;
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

/* Resolves the sample's ip, and prints all that follows the heading. */
MUST_CHECK int print_resolved(const struct line *line, struct text *output);

/* Adds spaces until the text has at least this size. */
static inline void pad_to(struct text *text, size_t size)
{
    text_add_repeated(text, ' ', size - MIN(size, text->size));
}

/* Set the first four members, and zero the rest. */
struct planner {
    struct session *session;
    const struct script_options *options;
    struct script_worker *workers;
    struct trace_printer *traces;

    VEC(struct line_plan) plans; /* by event index */
    struct kind_leaders leaders;
    size_t name_width;
    size_t seen_events;
};

/* For each event in turn. It tells the view what the event's lines need. */
MUST_CHECK int planner_add(struct planner *planner, const struct event *event, struct view *view);

/* Prints the line's HEADING_FIELDS. */
MUST_CHECK int heading_print(const struct line *line);

/* Forgets all, as the label of an event has changed. */
void headings_clear(struct script_worker *worker);

/* Prints a whole line. It resolves the sample's ip by itself. */
MUST_CHECK int repeats_print(const struct line *line);

/* Returns 1 if the line is to be printed. It must see all samples, in order. */
MUST_CHECK int gate_admits(const struct session *session, const struct line *line);

/* `list` has commas between its names. */
bool is_listed(const char *list, const char *name);

/* Adds a newline and the location's line, unless that is unknown or the thread's last again. */
MUST_CHECK int source_code_print(const struct line *line, struct location *location);

/* Parts of a place, rendered anew. The last adds nothing for an unmapped one. */
MUST_CHECK int place_add_function(struct text *text, struct location *location, field_set fields);
void place_add_binary(struct text *text, const struct location *location, field_set fields);
MUST_CHECK int place_add_source_line(struct text *text, const char *prefix,
                                     struct location *location, bool full_path);

MUST_CHECK int place_render(struct place_cache *cache, struct frame frame, struct rendered *piece);

MUST_CHECK static inline int place_print(struct place_cache *cache, const struct frame *frame,
                                         struct text *output)
{
    struct rendered *piece;

    TRY(rendered_find(&cache->rendered, frame->location_id, &piece));
    if (UNLIKELY(piece->variant != frame->address || !piece->size))
        TRY(place_render(cache, *frame, piece));
    rendered_copy(&cache->rendered, piece, output);
    return 0;
}

/* heading_fields.c */
field_printer print_comm, print_ids, print_cpu, print_misc, print_time_of_day, print_time,
    print_period, print_event;

/* data_fields.c */
field_printer print_address, print_data_source, print_weight, print_instruction_latency,
    print_retire_latency, print_cgroup, print_interrupt_registers, print_user_registers,
    print_bpf_output, print_physical_address, print_data_page_size, print_code_page_size;

/* flow_fields.c */
field_printer print_flags, print_call_indent, print_branch_target, print_ipc;

/* The function that a branch enters or leaves. `address` is 0 if it does neither. */
MUST_CHECK int branch_function(const struct line *line, const struct symbol **symbol,
                               uint64_t *address);

/* The depth of calls, by which a return is level with its call. */
uint64_t branch_level(const struct sample *sample);

/* Prints a RECORD_AUXTRACE_ERROR. */
void print_trace_error(const struct record *record, struct text *output);

/* synthetic_fields.c */
field_printer print_synthetic;

/* branch_stack_fields.c */
field_printer print_branch_stack;

/* instruction_fields.c */
field_printer print_instruction, print_listing;

/* Fails unless this build can decode the architecture, which is as FEATURE_ARCH has it. */
MUST_CHECK int machine_code_check_support(const char *architecture, const char *field);

/*
 * What a flame graph shows: the distinct stacks of an event, sorted. No tree is built. A frame
 * of the picture is a run of neighbouring stacks that agree from the root up to its row.
 */
#pragma once

#include "base/arena.h"
#include "profile/pairing.h"
#include "views/flamegraph/source.h"

enum label_kind {
    LABEL_FUNCTION,
    LABEL_INLINED,
    LABEL_KERNEL,
    LABEL_UNNAMED,
    LABEL_THREAD,
    LABEL_BLOCKED,
    LABEL_BLOCKED_KERNEL,
    LABEL_RUNNABLE,
    LABEL_WAKER,
    LABEL_KIND_COUNT
};

/* What a frame says. The strings have been through text_add_name(). */
struct flame_label {
    const char *name;
    const char *binary; /* "" for a thread */
    enum label_kind kind;
    uint32_t colour; /* 0xRRGGBB */
};

struct flame_stack {
    const uint32_t *labels; /* indexes of the graph's labels: the thread, then outermost first */
    uint32_t depth;
    uint32_t origin;   /* one of the source's stacks that it stands for */
    struct weight all; /* of both sides, in a diff */
    struct weight old;
};

struct flame_graph {
    const char *event_name;
    bool counts_nanoseconds;
    bool has_callers;
    bool is_diff;
    struct weight all;
    struct weight old;
    VEC(struct flame_label) labels; /* by name */
    VEC(struct flame_stack) stacks; /* by label, and after the longer stacks that start with it */
    VEC(struct flame_cell) cells;   /* if the source has times: by stack, thread and slice */
    struct map function_labels;     /* by flame_function_key(): one of its labels, plus one */
    named_stack stack_labels;
    struct arena strings;
};

/* Whether the source has waits besides `event`, and their times can be added to that one's. */
bool flame_source_can_add_waits(const struct flame_source *source,
                                const struct summed_event *event);

/* Whether it has a stack in that state. */
bool flame_source_has_state(const struct flame_source *source, enum wall_state state);

/* Fills a zeroed graph, which is to be released even if this fails. */
MUST_CHECK int flame_graph_build(const struct flame_source *source, struct flame_content content,
                                 struct flame_graph *graph);
void flame_graph_release(struct flame_graph *graph);

/* The number of rows, from the root, in which two stacks agree. */
uint32_t flame_stacks_shared_depth(const struct flame_stack *a, const struct flame_stack *b);

/* For the legend, which has the kinds of waits only if the source has any. */
enum label_kind label_kind_count(const struct flame_source *source);
const char *label_kind_name(enum label_kind kind);
uint32_t label_kind_colour(enum label_kind kind);

/* A share of 0 gives `from`, and 255 gives `to`. */
uint32_t colour_between(uint32_t from, uint32_t to, uint8_t share);

/* To four digits, without zeros at the end of a fraction, as in "1.4 s". */
void flame_add_amount(struct text *out, double amount, bool is_nanoseconds);

enum change_kind {
    CHANGE_MORE,
    CHANGE_LESS,
    CHANGE_NOISE,
    CHANGE_KIND_COUNT
};

struct change_style {
    const char *name;
    uint32_t slight;   /* the colour of the least change */
    uint32_t complete; /* and of code that is new or gone */
};

extern const struct change_style change_styles[CHANGE_KIND_COUNT];

struct change {
    struct weight old;
    struct weight new;
    enum change_kind kind;
    bool counts_nanoseconds;
};

/* `all` includes `old`. */
struct change change_of(const struct flame_graph *graph, struct weight all, struct weight old);

uint32_t change_colour(const struct change *change);

/* "+1.4 s", "−300 ms, gone", or nothing for noise. */
void change_add_note(struct text *out, const struct change *change);

/* "1 s → 2.4 s: +1.4 s, +140%" */
void change_describe(struct text *out, const struct change *change);

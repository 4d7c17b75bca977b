/* How a frame of a diff changed, in colour and in words. change.js does the same for the page. */
#pragma once

#include "views/flamegraph/graph.h"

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
    struct sampled old;
    struct sampled new;
    enum change_kind kind;
    bool counts_nanoseconds;
};

/* `all` includes `old`. */
struct change change_of(const struct flame_graph *graph, struct sampled all, struct sampled old);

uint32_t change_colour(const struct change *change);

/* "+1.4 s", "−300 ms, gone", or nothing for noise. */
void change_add_note(struct text *out, const struct change *change);

/* "1 s → 2.4 s: +1.4 s, +140%" */
void change_describe(struct text *out, const struct change *change);

/* The call graph of one entry. Only the branches above the threshold are ever made. */
#pragma once

#include "views/report/section.h"

struct graph_node {
    const struct step *step; /* NULL in the root */
    const struct graph_node *parent;
    struct weight total;
    struct weight below; /* the part that goes on from here, shown or not */
    struct graph_node *children;
    uint32_t child_count;
    uint32_t site; /* the id of one that the step is in */
};

/* Whether all of a node's samples go on to one child, which is then drawn as part of it. */
static inline bool graph_runs_on(const struct graph_node *node)
{
    return node->child_count == 1 && node->children->total.samples == node->total.samples;
}

/* Memory that one thread reuses from graph to graph. */
struct graph_builder;
void graph_builder_free(struct graph_builder *builder);

/* The period below which a branch is hidden, in every shape but the fractal one. */
static inline uint64_t graph_least_period(const struct graph_options *options, uint64_t total)
{
    double least = (double)total * (options->threshold / 100);
    return least < 0x1p64 ? (uint64_t)least : UINT64_MAX;
}

/*
 * Children come in the order in which they are shown. The graph is valid until the builder's next.
 * A builder that is NULL is made, and serves only `frames`. Many may read one section at once.
 */
MUST_CHECK int graph_build(struct graph_builder **builder, const struct frame_table *frames,
                           const struct entry *entry, uint64_t least_period,
                           struct graph_node *root);

struct drawing {
    struct text *text;
    const struct graph_options *options;
    const char *separator; /* between folded frames */
    bool omit_first;       /* the entry's line already starts with that function */
    uint64_t event_period;
    uint64_t entry_period;
};

MUST_CHECK int draw_graph(const struct drawing *drawing, const struct graph_node *root);

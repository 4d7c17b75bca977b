/* Call graphs as text, in perf's four shapes. */
#pragma once

#include "views/report/graph.h"

struct drawing {
    struct text *text;
    const struct graph_options *options;
    const char *separator; /* between folded frames */
    bool omit_first;       /* the entry's line already starts with that function */
    uint64_t event_period;
    uint64_t entry_period;
};

MUST_CHECK int draw_graph(const struct drawing *drawing, const struct graph_node *root);

/* Hides samples by what came before them: --graph-function, --switch-on and --switch-off. */
#pragma once

#include "views/script/fields.h"

/* It starts zeroed. */
struct gate {
    struct map entry_levels; /* by thread, plus one, while it is in a chosen function */
    bool has_started;
    bool is_on;
};

static inline bool gate_is_wanted(const struct script_options *options)
{
    return options->graph_functions || options->switch_on || options->switch_off;
}

/* Returns 1 if the line is to be printed. It must see all samples, in order. */
MUST_CHECK int gate_admits(struct gate *gate, const struct header *header, const struct line *line);
void gate_release(struct gate *gate);

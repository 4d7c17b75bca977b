/* The parts of the report. Each adds its text to `output`, and may flush that to the sink. */
#pragma once

#include "views/c2c/lines.h"

typedef VEC(const struct c2c_line *) c2c_line_list;

struct c2c_report {
    struct c2c_lines lines;
    uint64_t totals[C2C_COUNTS];
    uint64_t shared[C2C_COUNTS]; /* of the lines that had a costly snoop */
    uint64_t shared_lines;
    c2c_line_list shown; /* in order */
    struct text output;
    const struct sink *sink;
};

void c2c_add_banner(struct text *output, const char *title);
void c2c_add_statistics(struct c2c_report *report);

/* The table of lines, and then the rows of each. */
MUST_CHECK int c2c_add_tables(struct c2c_report *report);

/* For each line: its variables, who writes and reads them, and whether that is false sharing. */
MUST_CHECK int c2c_add_sharing(struct c2c_report *report);

/* Draws the call graphs of rows. */
struct c2c_graphs;
MUST_CHECK int c2c_graphs_new(const struct c2c_lines *lines, struct c2c_graphs **graphs);
MUST_CHECK int c2c_graphs_draw(struct c2c_graphs *graphs, const struct c2c_row *row,
                               struct text *output);
void c2c_graphs_free(struct c2c_graphs *graphs);

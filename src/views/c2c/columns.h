/* The columns of the report's tables. */
#pragma once

#include "views/c2c/tables.h"
#include "views/report/frames.h"

/* The source lines of code, each looked up once. A zeroed one may be released. */
struct c2c_names {
    struct frame_table frames;
    struct map lines; /* by location id */
};

MUST_CHECK int c2c_names_init(struct c2c_names *names, const struct session *session);
void c2c_names_release(struct c2c_names *names);

struct c2c_cell {
    const struct c2c_report *report;
    struct c2c_names *names;
    size_t index; /* of the line */
    const struct c2c_line *line;
    const struct c2c_row *row; /* NULL in a cell of the line itself */
    const uint32_t *counts;    /* of either, like the next */
    const struct c2c_backing *backing;
    struct text *text;
    unsigned width;
    unsigned argument; /* the column's */
};

enum c2c_fit {
    FIT_NONE,
    FIT_NODES,     /* it grows to hold every list */
    FIT_NAME,      /* it grows to hold the line's names, which the table aligns left */
    FIT_LONG_NAME, /* likewise, but only so far without --full-symbols */
};

/* A list of these ends with a zeroed one. */
struct c2c_column {
    const char *upper; /* the two lines of its title */
    const char *lower;
    unsigned width;
    int (*write)(const struct c2c_cell *cell); /* may return a least width, above its text's */
    unsigned argument;
    unsigned condition; /* unless 0, it is shown if c2c_conditions() has one of these bits */
    unsigned span;      /* the further columns below `upper` */
    bool is_ruled;      /* dashes fill `upper` to their width */
    enum c2c_fit fit;
};

extern const struct c2c_column c2c_line_columns[];
extern const struct c2c_column c2c_heading_columns[]; /* of a line, above its rows */
extern const struct c2c_column c2c_row_columns[];

unsigned c2c_conditions(const struct c2c_options *options);

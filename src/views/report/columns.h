/* The table of sort keys. Each is also a column. */
#pragma once

#include "views/report/section.h"

enum {
    COLUMN_LIMIT = 32
};

struct cell {
    struct text *text;
    unsigned width;
    bool cut; /* the user chose the width, so names are cut to fit */
};

struct column {
    const char *name;
    const char *title;
    const char *help; /* NULL hides it */
    unsigned details; /* enum detail */

    /* A number, for each event. The greatest comes first. */
    uint64_t (*number)(const struct entry_sums *sums);
    bool is_percentage;

    /* Or a text. */
    int (*compare)(const struct entry_key *a, const struct entry_key *b);
    size_t (*measure)(const struct entry_key *key);
    void (*write)(const struct cell *cell, const struct entry_key *key);
    bool ragged; /* not padded at the end of a line */
};

/* As in perf, case does not matter and the start of a name will do. */
MUST_CHECK int column_find(const char *name, const struct column **column);

/* NULL past the last. */
const struct column *column_at(size_t index);

extern const struct column *const children_column;
extern const struct column *const overhead_column;
extern const struct column *const binary_column;

/* Orders entries that no column tells apart. */
int compare_hidden_details(const struct entry_key *a, const struct entry_key *b);

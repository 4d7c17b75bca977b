/* The table of sort keys. Each is also a column. */
#pragma once

#include "views/report/section.h"

enum {
    COLUMN_LIMIT = 88 + FIELD_SLOT_LIMIT,
    LABEL_COLUMN_LIMIT = 50,
    TYPE_COLUMN_COUNT = 3,
    DATA_LINE_SIZE = 64,
    LEVEL_WIDTH = 4,    /* "[.] " */
    ADDRESS_WIDTH = 18, /* with 0x */
    BINARY_WIDTH_BESIDE_ADDRESSES = 16,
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
    bool is_number;
    uint8_t sum_offset; /* in struct entry_sums */
    bool is_percentage;
    bool is_seconds;
    bool is_mean; /* it is shown over the samples. As in perf, the sum orders it. */
    bool has_children;
    enum share_field shares; /* that number, split into classes */

    /* Or a text. */
    int (*compare)(const struct entry_key *a, const struct entry_key *b);
    size_t (*measure)(const struct entry_key *key);
    void (*write)(const struct cell *cell, const struct entry_key *key);
    bool ragged; /* not padded at the end of a line */

    /* Or a label. */
    bool is_summed;    /* its rank is an inverted amount, which is shown times the samples */
    bool is_by_traits; /* it reads only its one or two traits, so equal ones share the work */
    bool overflows;    /* at the end of a line, it is only as wide as its title */
    uint8_t least_width;
    unsigned traits; /* enum trait */
    unsigned argument;
    int (*describe)(struct draft *draft);
};

extern const struct column label_columns[];
extern const size_t label_column_count;
extern const struct column type_columns[TYPE_COLUMN_COUNT];

/* For the slots of struct field_names. Each event gives them titles, or lacks them. */
extern const struct column field_columns[FIELD_SLOT_LIMIT];

static inline uint64_t column_number(const struct column *column, const struct entry_sums *sums)
{
    return load_u64((const char *)sums + column->sum_offset);
}

/* What a percentage is of. */
static inline uint64_t column_whole(const struct column *column, const struct section_event *event)
{
    return column->traits & TRAIT_PARALLELISM ? event->latency : event->total.period;
}

static inline bool column_is_field(const struct column *column)
{
    return column->traits == TRAIT_FIELDS;
}

/* Writes a name that follows `used` bytes of the cell. */
void cell_write_name(const struct cell *cell, size_t used, const char *name);

/* As in perf, case does not matter and the start of a name will do. */
MUST_CHECK int column_find(const char *name, const struct column **column);

/* The same among the means of weights and the shares of data sources alone, or NULL. */
const struct column *column_find_of_memory(const char *name);

/* NULL just past the last. */
const struct column *column_at(size_t index);

extern const struct column *const overhead_column;
extern const struct column *const binary_column;

/* Orders entries that no column tells apart. */
int compare_hidden_details(const struct entry_key *a, const struct entry_key *b);

/* Which columns a report has, how they order its entries, and how wide they are. */
#pragma once

#include "views/report/columns.h"

struct column_list {
    const struct column *items[COLUMN_LIMIT];
    size_t count;
};

struct layout {
    const struct report_options *options;
    struct column_list shown;
    struct column_list order;
    struct column_list labelled; /* those with labels, as a task lists them */
    struct column_list joined;   /* the keys that follow another between braces */
    struct field_names fields;
    unsigned traits;                      /* enum trait */
    unsigned details;                     /* enum detail */
    unsigned chosen_widths[COLUMN_LIMIT]; /* 0 where the user chose none */
    bool overhead_is_self;
    bool has_means;
    bool has_shares; /* so each entry has entry_shares() */
};

/* `options` outlives the layout. */
MUST_CHECK int layout_plan(const struct report_options *options, struct layout *layout);

/*
 * Hides each column for which the selection chose one name, unless no key would be left. Those
 * names go into `heading`, which may be NULL.
 */
MUST_CHECK int layout_hide_chosen(struct layout *layout, const struct session *session,
                                  struct text *heading);

/* The line of a memory report's heading that lists its keys. */
void text_add_sort_order(struct text *text, const struct report_options *options);

/* NULL for a field or a time that the section's events lack. Yields that field, or else NULL. */
const char *layout_title(const struct layout *layout, const struct column *column,
                         const struct section *section, const struct trace_field **field);

#define NO_LABEL SIZE_MAX

/* Where entries have the column's label, or NO_LABEL. */
size_t layout_label_index(const struct layout *layout, const struct column *column);

/* It is empty for a column that is not among the labelled ones. */
const struct label *layout_label(const struct layout *layout, const struct column *column,
                                 const struct entry *entry);

/* Whether it is a key that has a level of its own in a hierarchy, or is the first of one. */
bool layout_starts_level(const struct layout *layout, const struct column *column);

/* For a column that is no number. */
int order_by_key(const struct layout *layout, const struct column *column, const struct entry *a,
                 const struct entry *b);

/* Sorts the entries by the layout's keys. The labeler that made them helps, and may be NULL. */
MUST_CHECK int order_entries(const struct layout *layout, struct section *section,
                             const struct labeler *labeler, unsigned workers);

/* Sorted entries lie far apart. Call it for up to GROUP_SIZE that are about to be read. */
void prefetch_entries(const struct layout *layout, struct entry *const *entries, size_t count);

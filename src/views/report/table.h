/* The titles and the entries of a section as lines of text. */
#pragma once

#include "views/report/layout.h"

struct table {
    const struct layout *layout;
    const struct section *section;
    const char *titles[COLUMN_LIMIT];
    unsigned widths[COLUMN_LIMIT]; /* 0 for a field that the section lacks, which is left out */
    size_t labels[COLUMN_LIMIT];   /* as layout_label_index() */
    size_t end;                    /* of the columns that are not left out */
};

MUST_CHECK int table_measure(const struct layout *layout, const struct section *section,
                             unsigned workers, struct table *table);

/* A banner is what a column has in the line above the titles. Only shares have one. */
void table_add_title(const struct table *table, size_t index, bool is_banner, struct text *text);
void table_add_titles(const struct table *table, struct text *text);
void table_add_entry(const struct table *table, const struct entry *entry, struct text *text);

/* One of the shown columns, with the space before it and its padding. */
void table_add_column(const struct table *table, size_t index, const struct entry *entry,
                      bool is_first, struct text *text);

/* The same without those: one of the shown columns, for those who lay the lines out themselves. */
void table_add_cell(const struct table *table, size_t index, const struct entry *entry,
                    struct text *text);

/* The lines on how many samples there are. */
void section_add_heading(struct text *text, const struct section *section,
                         const struct session *session, const struct report_options *options);

/* A count in thousands or more, as in "12K". */
void text_add_rounded_count(struct text *text, uint64_t count);

/* `output` goes out first, and may be left with text to flush: with all, if `sink` is NULL. */
MUST_CHECK int print_section(const struct section *section, const struct layout *layout,
                             const struct frame_table *frames, struct text *output,
                             const struct sink *sink);

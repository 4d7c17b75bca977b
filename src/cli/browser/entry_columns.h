/* Fits a listing's columns to the width of the screen, and draws them. */
#pragma once

#include "cli/browser/pen.h"
#include "views/browse/listing.h"

struct entry_columns {
    const struct listing *listing;
    int natural[COLUMN_LIMIT];
    int widths[COLUMN_LIMIT]; /* 0 for one that is not shown */
    size_t passed;            /* columns of text that are scrolled out on the left */
};

void entry_columns_measure(struct entry_columns *columns, const struct listing *listing);
void entry_columns_fit(struct entry_columns *columns, int room);

/* Passes one more column, unless it is the last. */
void entry_columns_scroll(struct entry_columns *columns);

void entry_columns_draw_titles(const struct entry_columns *columns, struct pen *pen, bool by_self);

/* The event at `member` colours the shares. */
void entry_columns_draw(const struct entry_columns *columns, struct pen *pen,
                        const struct entry *entry, size_t member);

/* Whether the entry's function is too long for its column. */
bool entry_columns_shorten(const struct entry_columns *columns, const struct entry *entry);

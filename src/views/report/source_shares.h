/* The fields op, cache, memory, snoop and dtlb, which each split an entry's weight into classes. */
#pragma once

#include "base/text.h"

enum share_field {
    SHARES_NONE,
    SHARES_OF_OPERATIONS,
    SHARES_OF_CACHES,
    SHARES_OF_MEMORIES,
    SHARES_OF_SNOOPS,
    SHARES_OF_TLB,
    SHARE_FIELD_END,
};

enum {
    MOST_SOURCE_CLASSES = 7,
    SHARE_WIDTH = 7,
};

struct source_shares {
    uint64_t weights[SHARE_FIELD_END][MOST_SOURCE_CLASSES];
};

/* A section's. Only the classes that have some of its weight are shown. */
struct source_totals {
    struct source_shares sums;
    char titles[SHARE_FIELD_END][MOST_SOURCE_CLASSES * SHARE_WIDTH + 1];
};

void source_shares_count(struct source_shares *shares, uint64_t data_source, uint64_t weight);
void source_shares_add(struct source_shares *sum, const struct source_shares *more);

/* Sets the titles from the sums. */
void source_totals_name(struct source_totals *totals);

/* What goes above the titles of a field's classes, as in "--- D-TLB ----". */
void text_add_share_banner(struct text *text, const char *title, size_t width);

void text_add_shares(struct text *text, enum share_field field, const struct source_shares *shares,
                     const struct source_totals *totals, bool has_colours);

/*
 * Packs an entry's places by several keys into one number. A memory report has hundreds of
 * thousands of entries with equal amounts, and comparing those key by key misses the cache.
 */
#pragma once

#include "views/report/layout.h"

struct tie_column {
    size_t label;     /* its index among an entry's labels, or NO_LABEL for a key of the site */
    uint32_t *places; /* in the column's order, by the id of the label or site */
    unsigned bits;
};

struct tie_keys {
    VEC(struct tie_column) columns;
};

/* Takes the keys after the layout's first, while they are labels or tell sites apart, and fit. */
MUST_CHECK int tie_keys_make(struct tie_keys *keys, const struct labeler *labeler);
void tie_keys_release(struct tie_keys *keys);

/* Entries with different numbers are in the order of those. */
uint64_t tie_key_of(const struct tie_keys *keys, const struct entry *entry);

/* The page of a function's instructions and source, with their shares. */
#pragma once

#include "cli/browser/page.h"

enum shown_value {
    SHARES,
    PERIODS,
    SAMPLES,
    SHOWN_VALUE_COUNT
};

/* A callee's page starts with those of its caller's. */
struct annotate_settings {
    enum shown_value value;
    struct percent_type percent_type;
    bool hides_source;
    bool hides_line_numbers;
    bool hides_arrows;
    bool shows_bytes;
};

struct annotate_page {
    struct page page;
    struct kept_subject function;
    struct annotate_settings settings;
    struct annotation *annotation; /* NULL while live data has none of the function */
    VEC(size_t) shown;             /* indexes of its lines */
    struct scroll scroll;
    int shift; /* columns of text that are scrolled out on the left */
    char search[SEARCH_SIZE];
};

static inline size_t selected_index(const struct annotate_page *view)
{
    return view->shown.items[view->scroll.selected];
}

int annotate_page_draw(struct browser *browser, struct page *page);

/* Opens each kind of page, on top of the others. */
#pragma once

#include "cli/browser/page.h"

MUST_CHECK int entries_page_open(struct browser *browser);
MUST_CHECK int calls_page_open(struct browser *browser, const struct line_subject *subject);
MUST_CHECK int flame_page_open(struct browser *browser, const struct line_subject *subject);
MUST_CHECK int annotate_page_open(struct browser *browser, const struct line_subject *subject);

/* Text to read, which is copied. A tab parts a key from what it does. */
MUST_CHECK int text_popup_open(struct browser *browser, const char *title, const char *text);

/* Choosing an item does what its key does to its subject. */
MUST_CHECK int menu_open(struct browser *browser, const char *title);
MUST_CHECK int menu_add(struct browser *browser, int key, const struct line_subject *subject,
                        const char *label);

struct prompt {
    const char *question;
    const char *answer; /* so far: a live prompt returns to it at Esc */
    bool is_live;       /* `accept` hears of every change, not only of Enter */
    int (*accept)(struct browser *browser, struct page *asker, const char *answer);
};

MUST_CHECK int prompt_open(struct browser *browser, const struct prompt *prompt);

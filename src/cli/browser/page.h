/* What the browser's pages share. They lie on a stack, with the list of entries at the bottom. */
#pragma once

#include "cli/browser/browser.h"
#include "cli/browser/pen.h"
#include "views/browse/stacks.h"

enum {
    SEARCH_SIZE = 256,
    KEY_UNUSED = 1, /* what a page answers to a key that is not its own */
};

struct page;

struct key_help {
    const char *keys;
    const char *help;
    const char *hint; /* a word for the last line, or NULL */
};

/*
 * The profile, and all that it points to, can be gone at the next `update`. So a page remembers by
 * name, and builds the rest again there. A failure of `press` is shown to the user.
 */
struct page_kind {
    const char *name;
    const struct key_help *keys; /* up to an empty row */
    size_t size;                 /* of a struct that starts with a struct page */
    bool is_popup;               /* the page below shows around it */
    bool is_prompt;              /* it takes every key, and draws only the last line */

    /* All but `draw` and `press` may be NULL. */
    int (*update)(struct browser *browser, struct page *page);
    int (*draw)(struct browser *browser, struct page *page);
    int (*press)(struct browser *browser, struct page *page, int key);
    /* The selected line. A page that has this also gets the keys of actions.c. */
    struct line_subject (*subject)(struct browser *browser, struct page *page);
    void (*release)(struct page *page);
};

struct page {
    const struct page_kind *kind;
    struct page *below;
    uint64_t edition; /* of the listing that it was updated for; 0 asks for an update */
    bool is_last;     /* q ends the browser here */
};

struct browser {
    struct browser_options options;
    struct display_traits display;
    struct page *top;
    bool is_covered; /* a page is being drawn behind a popup */
    bool is_done;
    struct text status;
    struct text message; /* on the last line, until the next key */

    /* The user's choices. */
    struct report_options report;
    struct focus focus;
    struct intern_table names; /* those of the focus and of the pages, which outlive a profile */
    size_t section;
    size_t member;
    bool is_relative;

    const struct profile *profile;
    struct listing *listing;
    struct listing *previous;   /* kept, since a user often zooms out again */
    struct call_stacks *stacks; /* NULL until a page asks */
    uint64_t edition;
};

/* Returns the new page, which is zeroed but for its start, or NULL without memory. */
MUST_CHECK void *browser_push(struct browser *browser, const struct page_kind *kind);
void browser_pop(struct browser *browser);

void browser_forget_profile(struct browser *browser);

/* Fits the listing to the choices, after one has changed. */
MUST_CHECK int browser_rebuild(struct browser *browser);

MUST_CHECK int browser_need_stacks(struct browser *browser);

/* The chosen event, with the total that percentages are of. */
static inline const struct section_event *browser_event(const struct browser *browser)
{
    return &browser->listing->section->events.items[browser->member];
}

/* A page has the lines from 1 to just before this. */
static inline int browser_bottom(const struct browser *browser)
{
    return browser->display.lines - 1;
}

/* A selected line is filled from edge to edge. */
struct pen browser_pen(const struct browser *browser, int line, bool is_selected);

/* The selected one of many lines, and the first that is in view. */
struct scroll {
    size_t selected;
    size_t first;
    size_t count;
    int height;
};

/* Brings the selection into range and into view. */
void scroll_fit(struct scroll *scroll, size_t count, int height);

/* Returns whether the key was one that moves. */
bool scroll_press(struct scroll *scroll, int key);

/* Replaces the names by copies that last as long as the browser. */
MUST_CHECK int subject_keep(struct browser *browser, struct line_subject *subject);

/* These open each kind of page, on top of the others. */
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

typedef int prompt_handler(struct browser *browser, struct page *asker, const char *answer);

/* With an answer `before`, `accept` hears of every change, not only of Enter, and of that at Esc.
 */
MUST_CHECK int prompt_open(struct browser *browser, const char *question, const char *before,
                           prompt_handler *accept);

/* The actions: keys that mean the same on every page of a profile. */
enum {
    ACTION_CHOOSE_THREAD = PRESS_OTHER + 1 /* like t, but it never zooms out */
};

extern const struct key_help action_keys[];

/* Returns KEY_UNUSED for a key that is none of them. */
MUST_CHECK int action_take(struct browser *browser, int key, const struct line_subject *subject);

/* Undoes one zoom. Returns KEY_UNUSED if there is none. */
MUST_CHECK int action_zoom_out(struct browser *browser);

void thread_choice_describe(const struct thread_choice *choice, struct text *text);

void browser_draw_title(struct browser *browser);
void browser_draw_last_line(struct browser *browser);

/* Lists the keys of the page on top. */
MUST_CHECK int help_open(struct browser *browser);

/* A listing's columns, fitted to the width of the screen. */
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

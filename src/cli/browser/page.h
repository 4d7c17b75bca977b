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
    struct text thread_name; /* these two hold the focus's names */
    struct text binary_name;
    size_t section;
    size_t member;
    bool is_relative;

    const struct profile *profile;
    struct listing *listing;
    struct listing *previous;   /* kept, since a user often zooms out again */
    struct call_stacks *stacks; /* NULL until a page asks */
    uint64_t edition;
};

/* The new page is zeroed but for its start. */
MUST_CHECK int browser_push(struct browser *browser, const struct page_kind *kind, void *page);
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

/* A subject that holds its own names. A zeroed one is empty. */
struct kept_subject {
    struct line_subject subject;
    struct text names;
};

MUST_CHECK int subject_keep(struct kept_subject *kept, const struct line_subject *subject);

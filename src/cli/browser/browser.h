/*
 * The terminal browser. The caller keeps the loop, so live data needs no callbacks:
 *
 *     browser_open(); browser_show(); browser_run(); browser_show(); browser_run(); ...
 *
 * One browser exists at a time, on one thread. While it does, standard output and error are
 * held: the newest note is shown on the last line, and all is printed once the browser is freed. A
 * signal that ends or stops the process restores the terminal first; held signals stay the
 * caller's.
 */
#pragma once

#include "views/annotate/annotate.h"
#include "views/report/report.h"

struct browser_key {
    char key;
    const char *help;
};

struct browser_options {
    const struct report_options *report; /* after report_plan(); it outlives the browser */
    const struct browser_key *keys;      /* the caller's own, up to an empty row; may be NULL */
    const struct annotate_text_options *annotate; /* NULL for the usual ones */
};

/* Besides these, browser_run() returns the character of one of the caller's keys. */
enum browser_outcome {
    BROWSER_QUIT = 0,
    BROWSER_TIMED_OUT = 0x100,
    BROWSER_READABLE,
};

struct browser;

/* Takes over the terminal. */
MUST_CHECK int browser_open(const struct browser_options *options, struct browser **browser);
void browser_free(struct browser *browser);
DEFINE_AUTO(browser)

/*
 * Shows other data, which may have no rows. The event, zoom, search, selection and open call graphs
 * stay. Zooming into a thread goes by its name unless the profile tells threads apart.
 *
 * Only this call and browser_run() read the profile, so between browser_run() and the next
 * browser_show() it may be changed or freed.
 */
MUST_CHECK int browser_show(struct browser *browser, const struct profile *profile);

/* Goes to a function's instructions, or with NULL to those of the first entry that has any. */
MUST_CHECK int browser_annotate(struct browser *browser, const char *function);

/* A few words for the right end of the title line, such as "4000 Hz, 0 lost". They are copied. */
void browser_set_status(struct browser *browser, const char *status);

/*
 * Draws, and handles keys until the user quits or presses one of the caller's, `fd` is readable, or
 * CLOCK_MONOTONIC reaches `deadline`. An `fd` of -1 and a `deadline` of 0 stand for none.
 */
MUST_CHECK int browser_run(struct browser *browser, int fd, uint64_t deadline);

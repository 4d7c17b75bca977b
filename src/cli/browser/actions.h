/* The keys that mean the same on every page of a profile: zooming, and going to other pages. */
#pragma once

#include "cli/browser/page.h"

enum {
    ACTION_CHOOSE_THREAD = PRESS_OTHER + 1 /* like t, but it never zooms out */
};

extern const struct key_help action_keys[];

/* Returns KEY_UNUSED for a key that is none of them. */
MUST_CHECK int action_take(struct browser *browser, int key, const struct line_subject *subject);

/* Undoes one zoom. Returns KEY_UNUSED if there is none. */
MUST_CHECK int action_zoom_out(struct browser *browser);

void thread_choice_describe(const struct thread_choice *choice, struct text *text);

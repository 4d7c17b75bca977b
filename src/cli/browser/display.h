/* The terminal as a grid of styled characters and a source of keys: all that needs ncurses. */
#pragma once

#include "base/error.h"

#include <wchar.h>

enum {
    SHADE_COUNT = 4
};

/* Without colour, each is still told apart where that matters. */
enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_TITLE,
    STYLE_SELECTED,
    STYLE_ACCENT,
    STYLE_HOT,
    STYLE_WARM,
    STYLE_NOTE,

    /* Frames of a flame graph. */
    STYLE_PICKED,
    STYLE_FOUND,
    STYLE_THREAD,
    STYLE_UNNAMED,
    STYLE_FUNCTION,
    STYLE_INLINED = STYLE_FUNCTION + SHADE_COUNT,
    STYLE_KERNEL = STYLE_INLINED + SHADE_COUNT,
    STYLE_COUNT = STYLE_KERNEL + SHADE_COUNT,
};

/* Other keys are their characters. */
enum {
    NO_KEY = -1,
    PRESS_TAB = '\t',
    PRESS_ENTER = '\r',
    PRESS_ESCAPE = 0x1b,
    PRESS_BACKSPACE = 0x7f,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_HELP,
    PRESS_OTHER,
};

#define PRESS_CONTROL(letter) ((letter)&0x1f)

struct display_traits {
    int lines;
    int columns;
    int keyboard; /* a descriptor */
    bool has_colour;
    bool has_unicode;
};

/* Fails, with the reason, unless standard output is a terminal that a browser can use. */
MUST_CHECK int display_check(void);

/* There is one display, to be closed even if this fails. `traits` is kept up to date till then. */
MUST_CHECK int display_open(struct display_traits *traits);
void display_close(void);

/* Starts an empty picture, which display_show() puts on the terminal. */
void display_erase(bool afresh);
void display_put(int line, int column, enum style style, const wchar_t *characters, size_t count);
void display_show(void);

/* It does not wait. */
int display_next_key(void);

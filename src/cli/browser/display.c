#include "cli/browser/display.h"

#include "build_options.h"

#if HAVE_NCURSESW
#include "base/shared_library.h"
#include "cli/browser/takeover.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <term.h>
#undef lines /* term.h names every capability */
#undef columns

#define CURSES_FILE SHARED_LIBRARY_FILE("libncursesw", NCURSES_VERSION_MAJOR)

// clang-format off
#define CURSES_CALLS(X)                                                                           \
    X(setupterm) X(del_curterm) X(set_curterm) X(tigetstr) X(tigetnum) X(tputs) X(newterm)        \
    X(endwin) X(delscreen) X(newwin) X(cbreak) X(noecho) X(nonl) X(keypad) X(nodelay) X(curs_set) \
    X(set_escdelay) X(typeahead) X(start_color) X(use_default_colors) X(init_pair) X(resizeterm)  \
    X(getmaxx) X(getmaxy) X(werase) X(clearok) X(wattr_set) X(mvwaddnwstr) X(wrefresh) X(wget_wch)
// clang-format on

SHARED_LIBRARY(curses, CURSES_FILE, CURSES_CALLS)

enum {
    ESCAPE_DELAY_MS = 25,
    USUAL = -1, /* the terminal's own colour */
    INK = 16,   /* black, whatever the terminal's theme */
};

struct look {
    attr_t attributes;
    short foreground;
    short background;
};

/* clang-format off */
#define FRAME(many, few) {{0, INK, many}, {0, COLOR_BLACK, few}}
/* clang-format on */

/* With 256 colours, with 8, and with none. */
static const struct {
    struct look many;
    struct look few;
    attr_t none;
} looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = {{0, USUAL, USUAL}, {0, USUAL, USUAL}},
    [STYLE_STRONG] = {{A_BOLD, USUAL, USUAL}, {A_BOLD, USUAL, USUAL}, A_BOLD},
    [STYLE_FAINT] = {{0, 244, USUAL}, {A_DIM, USUAL, USUAL}, A_DIM},
    [STYLE_TITLE] = {{A_BOLD, 231, 24}, {A_BOLD, COLOR_WHITE, COLOR_BLUE}, A_BOLD | A_UNDERLINE},
    [STYLE_SELECTED] = {{A_REVERSE, USUAL, USUAL}, {A_REVERSE, USUAL, USUAL}, A_REVERSE},
    [STYLE_ACCENT] = {{0, 74, USUAL}, {0, COLOR_CYAN, USUAL}},
    [STYLE_HOT] = {{0, 203, USUAL}, {0, COLOR_RED, USUAL}, A_BOLD},
    [STYLE_WARM] = {{0, 71, USUAL}, {0, COLOR_GREEN, USUAL}},
    [STYLE_NOTE] = {{0, INK, 222}, {0, COLOR_BLACK, COLOR_YELLOW}, A_BOLD},
    [STYLE_PICKED] = {{A_REVERSE | A_BOLD, 20, 231},
                      {A_REVERSE, COLOR_BLUE, COLOR_WHITE},
                      A_REVERSE},
    [STYLE_FOUND] = {{0, INK, 213}, {0, COLOR_BLACK, COLOR_MAGENTA}, A_BOLD | A_UNDERLINE},
    [STYLE_THREAD] = FRAME(250, COLOR_WHITE),
    [STYLE_UNNAMED] = FRAME(181, COLOR_WHITE),
    [STYLE_FUNCTION] = FRAME(209, COLOR_RED),
    FRAME(215, COLOR_YELLOW),
    FRAME(216, COLOR_RED),
    FRAME(221, COLOR_YELLOW),
    [STYLE_INLINED] = FRAME(79, COLOR_GREEN),
    FRAME(115, COLOR_GREEN),
    FRAME(151, COLOR_GREEN),
    FRAME(114, COLOR_GREEN),
    [STYLE_KERNEL] = FRAME(111, COLOR_CYAN),
    FRAME(147, COLOR_CYAN),
    FRAME(117, COLOR_CYAN),
    FRAME(153, COLOR_CYAN),
};

static struct {
    struct display_traits *traits;
    FILE *input;
    FILE *output;
    SCREEN *screen;
    WINDOW *window;
    attr_t attributes[STYLE_COUNT];
    struct text *sequence; /* where tputs() writes */
} display;

/* Standard input may be a recording. */
static int open_keyboard(void)
{
    int fd = isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open("/dev/tty", O_RDONLY | O_CLOEXEC);
    return fd < 0 ? failure_errno("the browser cannot read keys from /dev/tty") : fd;
}

static void forget_description(void)
{
    curses.del_curterm(curses.set_curterm(NULL));
}

static int load_description(void)
{
    int status;

    if (!isatty(STDOUT_FILENO))
        return failure(ENOTTY, "the browser needs a terminal as standard output");
    if (!curses_load())
        return failure(ENOENT, "the browser needs ncursesw, and " CURSES_FILE " cannot be loaded");
    if (curses.setupterm(NULL, STDOUT_FILENO, &status) == OK && curses.tigetstr("cup"))
        return 0;
    forget_description();
    return failure(ENOTTY, "the browser cannot draw on a terminal of type '%s'; set TERM",
                   getenv("TERM") ?: "");
}

int display_check(void)
{
    TRY(load_description());
    forget_description();

    AUTO_CLOSE int keyboard = open_keyboard();
    return MIN(keyboard, 0);
}

static int add_to_sequence(int byte)
{
    if (byte)
        text_add_char(display.sequence, (char)byte);
    return byte;
}

static const char *sequence_of(struct text *text, const char *const *capabilities)
{
    display.sequence = text;
    for (; *capabilities; capabilities++)
        curses.tputs(curses.tigetstr(*capabilities) ?: "", 1, add_to_sequence);
    display.sequence = NULL;
    return text_string(text);
}

static int take_over(void)
{
    AUTO_TEXT struct text enter = {0};
    AUTO_TEXT struct text leave = {0};

    return takeover_start(
        fileno(display.output),
        sequence_of(&enter, (const char *[]){"smcup", "smkx", "civis", NULL}),
        sequence_of(&leave, (const char *[]){"sgr0", "clear", "cnorm", "rmkx", "rmcup", NULL}));
}

static void choose_looks(void)
{
    const char *refusal = getenv("NO_COLOR");
    int count = curses.tigetnum("colors");
    bool has_colour = !(refusal && *refusal) && count >= 8 && curses.start_color() == OK &&
                      curses.use_default_colors() == OK;

    for (int style = 0; style < STYLE_COUNT; style++) {
        const struct look *look = count == 256 ? &looks[style].many : &looks[style].few;
        display.attributes[style] = has_colour ? look->attributes : looks[style].none;
        if (has_colour && style != STYLE_PLAIN)
            curses.init_pair((short)style, look->foreground, look->background);
    }
    display.traits->has_colour = has_colour;
}

static int open_stream(int fd, const char *mode, FILE **stream)
{
    AUTO_CLOSE int owned = fd;

    *stream = fd < 0 ? NULL : fdopen(fd, mode);
    if (!*stream)
        return failure_errno("cannot open the terminal");
    take_fd(&owned);
    return 0;
}

int display_open(struct display_traits *traits)
{
    setlocale(LC_CTYPE, "");
    *traits = (struct display_traits){.has_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0};
    display.traits = traits;

    TRY(load_description());
    int result = open_stream(open_keyboard(), "r", &display.input)
                     ?: open_stream(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w", &display.output)
                            ?: take_over();
    forget_description();
    TRY(result);

    display.screen = curses.newterm(NULL, display.output, display.input);
    display.window = display.screen ? curses.newwin(0, 0, 0, 0) : NULL;
    if (!display.window)
        return failure(ENOTTY, "cannot set the terminal up");
    curses.cbreak();
    curses.noecho();
    curses.nonl();
    takeover_save_modes();
    curses.keypad(display.window, true);
    curses.nodelay(display.window, true);
    curses.typeahead(-1);
    curses.set_escdelay(ESCAPE_DELAY_MS);
    curses.curs_set(0);
    choose_looks();
    traits->keyboard = fileno(display.input);
    display_erase(true);
    return 0;
}

void display_close(void)
{
    if (display.screen) {
        curses.endwin();
        curses.delscreen(display.screen);
    }
    takeover_end();
    if (display.input)
        fclose(display.input);
    if (display.output)
        fclose(display.output);
    memset(&display, 0, sizeof(display));
}

void display_erase(bool afresh)
{
    struct winsize size;

    if (afresh && ioctl(fileno(display.output), TIOCGWINSZ, &size) == 0 && size.ws_row &&
        size.ws_col)
        curses.resizeterm(size.ws_row, size.ws_col);
    if (afresh)
        curses.clearok(display.window, true);
    curses.werase(display.window);
    display.traits->lines = curses.getmaxy(display.window);
    display.traits->columns = curses.getmaxx(display.window);
}

void display_put(int line, int column, enum style style, const wchar_t *characters, size_t count)
{
    curses.wattr_set(display.window, display.attributes[style],
                     (short)(display.traits->has_colour ? style : 0), NULL);
    curses.mvwaddnwstr(display.window, line, column, characters, (int)count);
}

void display_show(void)
{
    curses.wrefresh(display.window);
}

int display_next_key(void)
{
    static const struct {
        wint_t code;
        int key;
    } named[] = {
        {KEY_UP, PRESS_UP},       {KEY_DOWN, PRESS_DOWN},     {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT}, {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_HOME, PRESS_HOME},   {KEY_END, PRESS_END},       {KEY_BTAB, PRESS_BACK_TAB},
        {KEY_F(1), PRESS_HELP},   {KEY_ENTER, PRESS_ENTER},   {KEY_BACKSPACE, PRESS_BACKSPACE},
    };
    wint_t code;
    int kind;

    do
        kind = curses.wget_wch(display.window, &code);
    while (kind == KEY_CODE_YES && code == KEY_RESIZE);
    if (kind == ERR)
        return NO_KEY;
    if (kind == OK)
        return code == '\n' ? PRESS_ENTER : code == '\b' ? PRESS_BACKSPACE : (int)code;
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (named[i].code == code)
            return named[i].key;
    return PRESS_OTHER;
}

#else

int display_check(void)
{
    return failure(ENOTSUP, "this perk was built without ncursesw, which the browser needs");
}

int display_open(struct display_traits *traits)
{
    (void)traits;
    return display_check();
}

/* No display opens, so nothing calls the rest. */
void display_close(void)
{
}

void display_erase(bool afresh)
{
    (void)afresh;
}

void display_put(int line, int column, enum style style, const wchar_t *characters, size_t count)
{
    (void)line, (void)column, (void)style, (void)characters, (void)count;
}

void display_show(void)
{
}

int display_next_key(void)
{
    return NO_KEY;
}

#endif

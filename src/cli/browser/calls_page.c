/* One function, with those that call it above and those that it calls below. */
#include "base/percent.h"
#include "cli/browser/page.h"

enum {
    BAR_WIDTH = 10,
    BINARY_WIDTH = 20,
    LEAST_COLUMNS_WITH_BARS = 70,
};

enum call_role {
    ROLE_HEADING,
    ROLE_CALLER,
    ROLE_CENTRE,
    ROLE_SELF,
    ROLE_CALLEE,
};

struct call_line {
    enum call_role role;
    struct neighbour neighbour;
    const char *label;
};

struct calls_page {
    struct page page;
    struct line_subject centre;
    struct neighbourhood neighbourhood;
    VEC(struct call_line) lines;
    struct scroll scroll;
    uint64_t selected_id; /* 0 for the centre */
};

static uint64_t line_id(const struct call_line *line)
{
    const struct function *function = line->neighbour.function;

    if (!function || line->role == ROLE_CENTRE)
        return function ? 0 : 1;
    return hash_bytes(function->name, strlen(function->name)) +
           hash_bytes(function->binary, strlen(function->binary)) + line->role;
}

static int add_line(struct calls_page *calls, enum call_role role, struct neighbour neighbour,
                    const char *label)
{
    return vec_push(&calls->lines, (struct call_line){role, neighbour, label});
}

static bool is_above_limit(const struct browser *browser, const struct neighbour *neighbour)
{
    return percent_of(neighbour->period, browser_event(browser)->total.period) >=
           browser->report.percent_limit;
}

static int list_lines(const struct browser *browser, struct calls_page *calls)
{
    const struct neighbourhood *around = &calls->neighbourhood;
    const struct neighbour none = {0};

    TRY(add_line(calls, ROLE_HEADING, none, around->callers.count ? "Called by" : "No callers"));
    for (size_t i = around->callers.count; i--;)
        if (is_above_limit(browser, &around->callers.items[i]))
            TRY(add_line(calls, ROLE_CALLER, around->callers.items[i], NULL));
    TRY(add_line(calls, ROLE_HEADING, none, ""));
    TRY(add_line(calls, ROLE_CENTRE, around->centre, NULL));
    TRY(add_line(calls, ROLE_SELF, (struct neighbour){NULL, around->self}, "in its own code"));
    TRY(add_line(calls, ROLE_HEADING, none, ""));
    TRY(add_line(calls, ROLE_HEADING, none, around->callees.count ? "Calls" : "No callees"));
    vec_each(callee, &around->callees)
        if (is_above_limit(browser, callee))
            TRY(add_line(calls, ROLE_CALLEE, *callee, NULL));
    return 0;
}

static void select_id(struct calls_page *calls, uint64_t id)
{
    vec_each(line, &calls->lines)
        if (line_id(line) == id)
            calls->scroll.selected = (size_t)(line - calls->lines.items);
}

static int update(struct browser *browser, struct page *page)
{
    struct calls_page *calls = (struct calls_page *)page;

    calls->lines.count = 0;
    TRY(browser_need_stacks(browser));
    TRY(neighbourhood_find(browser->stacks, &calls->centre, &calls->neighbourhood));
    if (calls->neighbourhood.centre.function)
        TRY(list_lines(browser, calls));
    select_id(calls, 0);
    select_id(calls, calls->selected_id);

    /* The centre comes to the middle, however many callers there are. */
    size_t half = (size_t)browser->display.lines / 2;
    if (calls->scroll.count == 0)
        calls->scroll.first = calls->scroll.selected - MIN(calls->scroll.selected, half);
    return 0;
}

static void draw_bar(struct pen *pen, enum style style, double percent)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    int length = (int)(MIN(percent, 100) / 100 * BAR_WIDTH * 8);
    int end = pen->column + BAR_WIDTH + 2;

    pen->column++;
    for (int i = 0; i < length / 8; i++)
        pen_write(pen, style, pen_sign(pen, "█", "#"));
    pen_write(pen, style, pen_sign(pen, eighths[length % 8], ""));
    pen->column = end;
}

static void draw_line(const struct browser *browser, const struct calls_page *calls,
                      struct pen *pen, const struct call_line *line)
{
    const struct function *function = line->neighbour.function;
    double share = percent_of(line->neighbour.period, browser_event(browser)->total.period);
    double part = percent_of(line->neighbour.period, calls->neighbourhood.centre.period);
    bool is_wide = pen->end >= LEAST_COLUMNS_WITH_BARS;
    AUTO_TEXT struct text name = {0};

    pen->column = 1;
    if (line->role == ROLE_HEADING) {
        pen_write(pen, STYLE_ACCENT, line->label);
        return;
    }
    pen_printf(pen, style_of_share(share), "%6.2f%%", share);
    pen_printf(pen, STYLE_PLAIN, " %7.2f%% ", part);
    if (is_wide)
        draw_bar(pen, STYLE_ACCENT, line->role == ROLE_CENTRE ? 0 : part);
    if (!function) {
        pen_printf(pen, STYLE_FAINT, "  %s", line->label);
        return;
    }
    text_printf(&name, "%s%s", function->name, function->is_inlined ? " (inlined)" : "");
    pen_write_name(pen, line->role == ROLE_CENTRE ? STYLE_STRONG : STYLE_PLAIN, text_string(&name),
                   pen_room(pen) - (is_wide ? MIN(BINARY_WIDTH, pen->end / 6) + 1 : 0));
    pen->column++;
    pen_write_cell(pen, STYLE_FAINT, function->binary, pen_room(pen));
}

static int draw(struct browser *browser, struct page *page)
{
    struct calls_page *calls = (struct calls_page *)page;
    struct pen pen = browser_pen(browser, 1, false);
    int row = 2;

    if (calls->lines.count == 0) {
        pen_write(&pen, STYLE_FAINT, " No samples to show in ");
        pen_write_name(&pen, STYLE_FAINT, calls->centre.function ?: calls->centre.binary, pen.end);
        return 0;
    }
    pen_write(&pen, STYLE_STRONG, "  Of all    Of it  Callers and callees");
    scroll_fit(&calls->scroll, calls->lines.count, browser_bottom(browser) - row);
    for (size_t i = calls->scroll.first; i < calls->lines.count && row < browser_bottom(browser);
         i++) {
        pen = browser_pen(browser, row++, i == calls->scroll.selected);
        draw_line(browser, calls, &pen, &calls->lines.items[i]);
    }
    return 0;
}

static struct line_subject subject_of(struct browser *browser, struct page *page)
{
    const struct calls_page *calls = (struct calls_page *)page;

    (void)browser;
    if (calls->lines.count == 0)
        return (struct line_subject){0};

    const struct function *function = calls->lines.items[calls->scroll.selected].neighbour.function;
    struct line_subject subject = function_subject(function);
    subject.function = function->is_unnamed ? NULL : subject.function;
    return subject;
}

/* Only functions can be selected. The centre is one, so one way or the other leads to some. */
static void settle_selection(struct calls_page *calls, bool upwards)
{
    size_t at = calls->scroll.selected;

    while (!calls->lines.items[at].neighbour.function) {
        upwards = at + 1 == calls->lines.count || (upwards && at > 0);
        at = upwards ? at - 1 : at + 1;
    }
    calls->scroll.selected = at;
    calls->selected_id = line_id(&calls->lines.items[at]);
}

static int press(struct browser *browser, struct page *page, int key)
{
    struct calls_page *calls = (struct calls_page *)page;

    if (calls->lines.count == 0)
        return KEY_UNUSED;
    if (scroll_press(&calls->scroll, key)) {
        settle_selection(calls, key == PRESS_UP || key == PRESS_PAGE_UP);
        return 0;
    }
    if (key != PRESS_ENTER && key != PRESS_RIGHT && key != 'c')
        return KEY_UNUSED;

    struct line_subject subject = subject_of(browser, page);
    return calls->lines.items[calls->scroll.selected].role == ROLE_CENTRE
               ? 0
               : calls_page_open(browser, &subject);
}

static void release(struct page *page)
{
    struct calls_page *calls = (struct calls_page *)page;

    vec_release(&calls->neighbourhood.callers);
    vec_release(&calls->neighbourhood.callees);
    vec_release(&calls->lines);
}

int calls_page_open(struct browser *browser, const struct line_subject *subject)
{
    static const struct key_help keys[] = {
        {"Up Down", "move; so do PgUp, PgDn, Space, Home and End"},
        {"Enter Right", "go to that caller or callee", "go there"},
        {"Left", "go back"},
        {0},
    };
    static const struct page_kind kind = {
        .name = "Keys for callers and callees",
        .keys = keys,
        .size = sizeof(struct calls_page),
        .update = update,
        .draw = draw,
        .press = press,
        .subject = subject_of,
        .release = release,
    };

    struct calls_page *calls = TRY_MEMORY(browser_push(browser, &kind));
    calls->centre = *subject;
    return subject_keep(browser, &calls->centre);
}

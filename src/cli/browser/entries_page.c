/* The first page: the report's entries, each with a call graph that opens. */
#include "base/percent.h"
#include "cli/browser/page.h"
#include "views/browse/outline.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    FOLD_SIGN_WIDTH = 1,
    INDENT = 2,
    VALUE_WIDTH = 7,
    DETAIL_LINES = 3,
    LEAST_LINES_WITH_DETAIL = 16,
};

struct entries_page {
    struct page page;
    struct arrangement arrangement;
    struct outline outline;
    struct scroll scroll;
    char search[SEARCH_SIZE];
    uint64_t selected_id; /* 0 until the user picks a line, so that live data shows its top */
    uint64_t selected_entry_id;
    struct entry_columns columns;
    bool hides_titles;
};

static const struct outline_line *selected_line(const struct entries_page *list)
{
    return list->outline.lines.count ? &list->outline.lines.items[list->scroll.selected] : NULL;
}

static void remember_selection(struct entries_page *list)
{
    const struct outline_line *line = selected_line(list);

    if (!line)
        return;
    list->selected_id = line->id;
    while (line->node)
        line--;
    list->selected_entry_id = line->id;
}

static size_t find_line(const struct entries_page *list, uint64_t id, size_t otherwise)
{
    vec_each(line, &list->outline.lines)
        if (line->id == id)
            return (size_t)(line - list->outline.lines.items);
    return otherwise;
}

/* The selected line keeps its place on the screen. */
static int arrange(struct browser *browser, struct entries_page *list)
{
    struct scroll *scroll = &list->scroll;
    size_t row = scroll->selected - scroll->first;

    list->arrangement.search = list->search;
    list->arrangement.member = browser->member;
    TRY(outline_arrange(&list->outline, browser->listing, &list->arrangement));
    scroll->selected =
        find_line(list, list->selected_id, find_line(list, list->selected_entry_id, 0));
    if (scroll->selected < scroll->first ||
        scroll->selected - scroll->first >= (size_t)scroll->height)
        scroll->first = scroll->selected - MIN(row, scroll->selected);
    scroll_fit(scroll, list->outline.lines.count, scroll->height);
    return 0;
}

static int update(struct browser *browser, struct page *page)
{
    struct entries_page *list = (struct entries_page *)page;

    outline_release(&list->outline);
    entry_columns_measure(&list->columns, browser->listing);
    return arrange(browser, list);
}

/* `shift` levels of indentation are left out, so that deep branches stay on the screen. */
static int indent_of(const struct outline_line *line, uint32_t shift)
{
    return INDENT * (int)(line->depth - MIN(shift, line->depth - 1));
}

static void draw_branch(const struct browser *browser, struct pen *pen,
                        const struct outline_line *line)
{
    enum graph_value shown = browser->listing->options.graph.value;
    struct weight total = line->node->total;
    double share = percent_of(total.period, line->whole);
    char value[32];

    if (shown == SHOW_PERCENT)
        snprintf(value, sizeof(value), "%.2f%%", share);
    else
        snprintf(value, sizeof(value), "%" PRIu64,
                 shown == SHOW_PERIOD ? total.period : total.samples);

    pen_printf(pen, style_of_share(share), "%*s ", MAX(VALUE_WIDTH, (int)strlen(value) + 1),
               line->runs_on ? "" : value);
    pen_write_name(pen, STYLE_PLAIN, line->node->step->label, pen_room(pen));
}

/* The line's name if it does not fit, and else NULL. */
static const char *shortened_name(const struct browser *browser, const struct outline_line *line,
                                  const struct entry_columns *columns, uint32_t shift)
{
    if (line->node) {
        int room =
            browser->display.columns - indent_of(line, shift) - FOLD_SIGN_WIDTH - VALUE_WIDTH;
        return string_width(line->node->step->label) >= room ? line->node->step->label : NULL;
    }
    return entry_columns_shorten(columns, line->entry) ? line->entry->key.site->key.function : NULL;
}

/* Writes as much of a name as a few lines above `bottom` hold. Returns the first of them. */
static int draw_whole_name(const struct browser *browser, const char *name, int bottom)
{
    int room = MAX(browser->display.columns - 2, 1);
    AUTO_TEXT struct text shortened = {0};

    name = name_shorten(name, room * DETAIL_LINES - DETAIL_LINES,
                        pen_ellipsis(&(struct pen){&browser->display}), &shortened);

    int top = bottom - MIN((string_width(name) + room - 1) / room, DETAIL_LINES);

    for (int line = top; line < bottom; line++) {
        struct pen pen = browser_pen(browser, line, false);
        pen.column = 1;
        pen.end--;
        if (line + 1 == bottom)
            pen_write_cell(&pen, STYLE_ACCENT, name, room);
        else
            pen_write(&pen, STYLE_ACCENT, name);
        name += string_fitting(name, room);
    }
    return top;
}

static void draw_search(const struct browser *browser, const struct entries_page *list, int line)
{
    struct pen pen = browser_pen(browser, line, false);

    pen_printf(&pen, STYLE_NOTE, " %zu of %zu entries match '%s' ", list->outline.entry_count,
               browser->listing->entries.count, list->search);
    pen_write(&pen, STYLE_FAINT, " Esc shows all");
}

static int draw(struct browser *browser, struct page *page)
{
    struct entries_page *list = (struct entries_page *)page;
    const struct outline_line *selected = selected_line(list);

    int top = 1 + !list->hides_titles;
    int bottom = browser_bottom(browser);

    entry_columns_fit(&list->columns, browser->display.columns - FOLD_SIGN_WIDTH);
    if (!list->hides_titles) {
        struct pen pen = browser_pen(browser, 1, false);
        pen.column = FOLD_SIGN_WIDTH;
        entry_columns_draw_titles(&list->columns, &pen, list->arrangement.by_self);
    }

    if (*list->search)
        draw_search(browser, list, --bottom);

    /* The selection stays clear of the lines that its whole name may cover. */
    bool has_detail = browser->display.lines >= LEAST_LINES_WITH_DETAIL;
    scroll_fit(&list->scroll, list->outline.lines.count,
               bottom - top - (has_detail ? DETAIL_LINES : 0));
    if (!selected) {
        struct pen pen = browser_pen(browser, top + 1, false);
        pen_write(&pen, STYLE_FAINT, *list->search ? "" : "   No samples to show");
        return 0;
    }

    uint32_t levels = (uint32_t)browser->display.columns / 2 / INDENT;
    uint32_t shift = selected->depth > levels ? selected->depth - levels : 0;
    const char *name = has_detail ? shortened_name(browser, selected, &list->columns, shift) : NULL;
    if (name)
        bottom = draw_whole_name(browser, name, bottom);
    for (size_t i = list->scroll.first; i < list->scroll.count && top < bottom; i++) {
        const struct outline_line *line = &list->outline.lines.items[i];
        struct pen pen = browser_pen(browser, top++, line == selected);
        pen.column = line->node ? indent_of(line, shift) : 0;
        pen_write(&pen, STYLE_FAINT, line->is_open ? "-" : line->can_open ? "+" : " ");
        if (line->node)
            draw_branch(browser, &pen, line);
        else
            entry_columns_draw(&list->columns, &pen, line->entry, browser->member);
    }
    return 0;
}

static struct line_subject subject_of(struct browser *browser, struct page *page)
{
    const struct outline_line *line = selected_line((struct entries_page *)page);

    return line ? listing_subject(browser->listing, line->entry, line->node)
                : (struct line_subject){0};
}

static int accept_search(struct browser *browser, struct page *page, const char *answer)
{
    struct entries_page *list = (struct entries_page *)page;

    (void)browser;
    snprintf(list->search, sizeof(list->search), "%s", answer);
    list->selected_id = list->selected_entry_id = 0;
    page->edition = 0;
    return 0;
}

static int toggle(struct browser *browser, struct entries_page *list, enum fold opened)
{
    const struct outline_line *line = selected_line(list);

    if (!line || !line->can_open)
        return failure(ENOENT,
                       "no call graph goes on from this line above the limit, which L sets");

    /* What was closed by hand further down would otherwise stay so. */
    bool closes = line->is_open;
    const struct outline_line *end = list->outline.lines.items + list->outline.lines.count;
    for (const struct outline_line *inner = line + 1;
         inner < end && (inner->depth > line->depth || inner->runs_on); inner++)
        map_remove(&list->arrangement.folds, inner->id);
    TRY(map_put(&list->arrangement.folds, line->id, closes ? FOLD_CLOSED : opened));
    return arrange(browser, list);
}

static int go_back(struct browser *browser, struct entries_page *list)
{
    if (!*list->search)
        return action_zoom_out(browser);
    *list->search = '\0';
    return arrange(browser, list);
}

/* After these, the hottest line is of more interest than the one that was selected. */
static bool starts_from_top(int key)
{
    return key == PRESS_HOME || key == PRESS_TAB || key == PRESS_BACK_TAB || key == 'o' ||
           (key >= '0' && key <= '9');
}

static int press(struct browser *browser, struct page *page, int key)
{
    struct entries_page *list = (struct entries_page *)page;
    const struct outline_line *line = selected_line(list);
    bool has_moved = scroll_press(&list->scroll, key);

    remember_selection(list);
    if (starts_from_top(key))
        list->selected_id = list->selected_entry_id = 0;
    switch (key) {
    case PRESS_ENTER:
        if (!line || !line->can_open) {
            struct line_subject subject = subject_of(browser, page);
            return action_take(browser, 'm', &subject);
        }
        return toggle(browser, list, FOLD_OPEN);
    case '+':
        return toggle(browser, list, FOLD_OPEN);
    case 'e':
        return toggle(browser, list, FOLD_OPEN_DEEPLY);
    case 'E':
    case 'C':
        map_release(&list->arrangement.folds);
        list->arrangement.is_all_open = key == 'E';
        return arrange(browser, list);
    case 'o':
        list->arrangement.by_self ^= true;
        return arrange(browser, list);
    case 'H':
        list->hides_titles ^= true;
        return 0;
    case '/':
        return prompt_open(browser, "Search: ", list->search, accept_search);
    case PRESS_RIGHT:
        entry_columns_scroll(&list->columns);
        return 0;
    case PRESS_LEFT:
        if (!list->columns.passed)
            return go_back(browser, list);
        list->columns.passed--;
        return 0;
    case PRESS_ESCAPE:
        return go_back(browser, list);
    default:
        return has_moved ? 0 : KEY_UNUSED;
    }
}

static void release(struct page *page)
{
    struct entries_page *list = (struct entries_page *)page;

    outline_release(&list->outline);
    map_release(&list->arrangement.folds);
}

int entries_page_open(struct browser *browser)
{
    static const struct key_help keys[] = {
        {"Up Down", "move; so do PgUp, PgDn, Space, Home and End"},
        {"Enter +", "open or close one level of the call graph", "open"},
        {"e", "open or close all levels below the line"},
        {"E C", "open or close all call graphs"},
        {"/", "show only the functions that match", "search"},
        {"o", "order by self time, or as at first"},
        {"Right Left", "scroll the columns"},
        {"H", "hide or show the titles"},
        {0},
    };
    static const struct page_kind kind = {
        .name = "Keys",
        .keys = keys,
        .size = sizeof(struct entries_page),
        .update = update,
        .draw = draw,
        .press = press,
        .subject = subject_of,
        .release = release,
    };

    return browser_push(browser, &kind) ? 0 : -ENOMEM;
}

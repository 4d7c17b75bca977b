/* The first page: the report's entries, each with a call graph that opens. */
#include "cli/browser/actions.h"
#include "cli/browser/pages.h"
#include "views/browse/outline.h"
#include "views/report/draw.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MEASURED_ENTRIES = 2000,
    FOLD_SIGN_WIDTH = 1,
    GAP = 2,
    NARROWEST_COLUMN = 6,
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
    int natural_widths[COLUMN_LIMIT];
    size_t passed_columns; /* of text, scrolled out on the left */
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

static const char *cell_of(const struct listing *listing, size_t index, const struct entry *entry,
                           struct text *cell)
{
    cell->size = 0;
    table_add_cell(&listing->table, index, entry, cell);
    return text_string(cell);
}

/* A rare long name far down the list must not take room from all the others. */
static void measure_columns(const struct listing *listing, int *widths)
{
    const struct section *section = listing->section;
    AUTO_TEXT struct text cell = {0};

    for (size_t i = 0; i < listing->layout.shown.count; i++) {
        const struct column *column = listing->layout.shown.items[i];

        widths[i] = string_width(table_title(&listing->table, i));
        for (size_t j = 0; j < MIN(section->entries.count, MEASURED_ENTRIES); j++) {
            int width = string_width(cell_of(listing, i, section->entries.items[j], &cell));
            widths[i] = MAX(widths[i], width);
        }
        if (strcmp(column->name, "ipc_null") == 0)
            widths[i] = 0;
    }
}

static int update(struct browser *browser, struct page *page)
{
    struct entries_page *list = (struct entries_page *)page;

    outline_release(&list->outline);
    measure_columns(browser->listing, list->natural_widths);
    return arrange(browser, list);
}

static bool shows_function(const struct column *column)
{
    return starts_with(column->name, "symbol") && strcmp(column->name, "symbol_size") != 0;
}

static int gap_before(const struct column *column)
{
    return column->number ? 0 : GAP;
}

/* Takes from the widest text until all fits. A function's name counts as a third of its width. */
static void fit_columns(const struct browser *browser, const struct entries_page *list, int *widths)
{
    const struct column_list *shown = &browser->listing->layout.shown;
    size_t to_pass = list->passed_columns;
    int excess = FOLD_SIGN_WIDTH - browser->display.columns;

    for (size_t i = 0; i < shown->count; i++) {
        widths[i] = MIN(list->natural_widths[i], browser->display.columns);
        if (widths[i] && !shown->items[i]->number && to_pass) {
            widths[i] = 0;
            to_pass--;
        }
        excess += widths[i] ? gap_before(shown->items[i]) + widths[i] : 0;
    }
    for (; excess > 0; excess--) {
        int *widest = NULL;
        int greatest = 0;
        for (size_t i = 0; i < shown->count; i++) {
            int claim = shows_function(shown->items[i]) ? widths[i] : 3 * widths[i];
            if (!shown->items[i]->number && widths[i] > NARROWEST_COLUMN && claim > greatest) {
                widest = &widths[i];
                greatest = claim;
            }
        }
        if (!widest)
            break;
        --*widest;
    }
}

static void draw_titles(const struct browser *browser, const struct entries_page *list,
                        const int *widths)
{
    const struct listing *listing = browser->listing;
    const struct column *ordering =
        list->arrangement.by_self ? overhead_column : listing->layout.order.items[0];
    struct pen pen = browser_pen(browser, 1, false);

    pen.column = FOLD_SIGN_WIDTH;
    for (size_t i = 0; i < listing->layout.shown.count; i++) {
        const struct column *column = listing->layout.shown.items[i];
        enum style style = column == ordering ? STYLE_STRONG : STYLE_ACCENT;
        if (!widths[i])
            continue;
        pen.column += gap_before(column);
        if (column->number)
            pen_printf(&pen, style, "%*s", widths[i], table_title(&listing->table, i));
        else
            pen_write_cell(&pen, style, table_title(&listing->table, i), widths[i]);
    }
}

static void draw_function(struct pen *pen, const char *cell, int width)
{
    if (strlen(cell) > LEVEL_WIDTH && cell[0] == '[' && cell[2] == ']' && width > 3 * LEVEL_WIDTH) {
        pen_printf(pen, cell[1] == 'k' ? STYLE_ACCENT : STYLE_FAINT, "%.*s", LEVEL_WIDTH, cell);
        cell += LEVEL_WIDTH;
        width -= LEVEL_WIDTH;
    } else if (strlen(cell) > LEVEL_WIDTH && cell[0] == '[' && cell[2] == ']') {
        cell += LEVEL_WIDTH;
    }
    pen_write_name(pen, STYLE_PLAIN, cell, width);
}

static const char *fold_sign(const struct outline_line *line)
{
    return line->is_open ? "-" : line->can_open ? "+" : " ";
}

static void draw_entry(const struct browser *browser, struct pen *pen,
                       const struct outline_line *line, const int *widths)
{
    const struct listing *listing = browser->listing;
    AUTO_TEXT struct text text = {0};

    pen_write(pen, STYLE_FAINT, fold_sign(line));
    for (size_t i = 0; i < listing->layout.shown.count; i++) {
        const struct column *column = listing->layout.shown.items[i];
        if (!widths[i])
            continue;

        const char *cell = cell_of(listing, i, line->entry, &text);
        pen->column += gap_before(column);
        if (column->number) {
            double share = percent_of(column->number(&line->entry->sums[browser->member]),
                                      browser_event(browser)->total.period);
            pen_printf(pen, column->is_percentage ? style_of_share(share) : STYLE_PLAIN, "%*s",
                       widths[i], cell);
        } else if (shows_function(column)) {
            draw_function(pen, cell, widths[i]);
        } else {
            pen_write_cell(pen, STYLE_PLAIN, cell, widths[i]);
        }
    }
}

/* `shift` levels of indentation are left out, so that deep branches stay on the screen. */
static int indent_of(const struct outline_line *line, uint32_t shift)
{
    return INDENT * (int)(line->depth - MIN(shift, line->depth - 1));
}

static void draw_branch(const struct browser *browser, struct pen *pen,
                        const struct outline_line *line, uint32_t shift)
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
    pen->column = indent_of(line, shift);
    pen_write(pen, STYLE_FAINT, fold_sign(line));
    pen_printf(pen, style_of_share(share), "%*s ", MAX(VALUE_WIDTH, (int)strlen(value) + 1),
               line->runs_on ? "" : value);
    pen_write_name(pen, STYLE_PLAIN, line->node->step->label, pen_room(pen));
}

/* The line's name if it does not fit, and else NULL. */
static const char *shortened_name(const struct browser *browser, const struct outline_line *line,
                                  const int *widths, uint32_t shift)
{
    const struct listing *listing = browser->listing;
    AUTO_TEXT struct text cell = {0};

    if (line->node) {
        int room =
            browser->display.columns - indent_of(line, shift) - FOLD_SIGN_WIDTH - VALUE_WIDTH;
        return string_width(line->node->step->label) >= room ? line->node->step->label : NULL;
    }
    for (size_t i = 0; i < listing->layout.shown.count; i++)
        if (strcmp(listing->layout.shown.items[i]->name, "symbol") == 0 &&
            string_width(cell_of(listing, i, line->entry, &cell)) > widths[i])
            return line->entry->key.site->key.function;
    return NULL;
}

/* Writes as much of a name as a few lines above `bottom` hold. Returns the first of them. */
static int draw_whole_name(const struct browser *browser, const char *name, int bottom)
{
    int room = MAX(browser->display.columns - 2, 1);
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
               browser->listing->section->entries.count, list->search);
    pen_write(&pen, STYLE_FAINT, " Esc shows all");
}

static int draw(struct browser *browser, struct page *page)
{
    struct entries_page *list = (struct entries_page *)page;
    const struct outline_line *selected = selected_line(list);
    int widths[COLUMN_LIMIT] = {0};
    int top = 1 + !list->hides_titles;
    int bottom = browser_bottom(browser);

    fit_columns(browser, list, widths);
    if (!list->hides_titles)
        draw_titles(browser, list, widths);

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
    const char *name = has_detail ? shortened_name(browser, selected, widths, shift) : NULL;
    if (name)
        bottom = draw_whole_name(browser, name, bottom);
    for (size_t i = list->scroll.first; i < list->scroll.count && top < bottom; i++) {
        const struct outline_line *line = &list->outline.lines.items[i];
        struct pen pen = browser_pen(browser, top++, line == selected);
        if (line->node)
            draw_branch(browser, &pen, line, shift);
        else
            draw_entry(browser, &pen, line, widths);
    }
    return 0;
}

static struct line_subject subject_of(struct browser *browser, struct page *page)
{
    const struct outline_line *line = selected_line((struct entries_page *)page);

    if (!line)
        return (struct line_subject){0};
    return line->node ? listing_step_subject(browser->listing, line->entry, line->node->step)
                      : listing_entry_subject(browser->listing, line->entry);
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

static int open_all(struct browser *browser, struct entries_page *list, bool opens)
{
    map_release(&list->arrangement.folds);
    list->arrangement.folds = (struct map){0};
    list->arrangement.is_all_open = opens;
    return arrange(browser, list);
}

static size_t text_column_count(const struct browser *browser, const struct entries_page *list)
{
    const struct column_list *shown = &browser->listing->layout.shown;
    size_t count = 0;

    for (size_t i = 0; i < shown->count; i++)
        count += !shown->items[i]->number && list->natural_widths[i];
    return count;
}

static int go_back(struct browser *browser, struct entries_page *list)
{
    if (!*list->search)
        return action_zoom_out(browser);
    *list->search = '\0';
    return arrange(browser, list);
}

static int press(struct browser *browser, struct page *page, int key)
{
    struct entries_page *list = (struct entries_page *)page;
    const struct outline_line *line = selected_line(list);
    bool has_moved = scroll_press(&list->scroll, key);

    remember_selection(list);
    if (key == PRESS_HOME || key == PRESS_TAB || key == PRESS_BACK_TAB || key == 'o')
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
        return open_all(browser, list, key == 'E');
    case 'o':
        list->arrangement.by_self ^= true;
        return arrange(browser, list);
    case 'H':
        list->hides_titles ^= true;
        return 0;
    case '/':
        return prompt_open(browser,
                           &(struct prompt){"Search: ", list->search, true, accept_search});
    case PRESS_RIGHT:
        list->passed_columns += list->passed_columns + 1 < text_column_count(browser, list);
        return 0;
    case PRESS_LEFT:
        if (!list->passed_columns)
            return go_back(browser, list);
        list->passed_columns--;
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
    struct entries_page *list;

    return browser_push(browser, &kind, &list);
}

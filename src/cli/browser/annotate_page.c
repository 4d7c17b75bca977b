/* The page of a function's instructions and source, with their shares. */
#include "base/percent.h"
#include "cli/browser/page.h"
#include "views/browse/outline.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    VALUE_WIDTH = 8,
    PERIOD_WIDTH = 13,
    BYTES_SHOWN = 8,
    SIDEWAYS_STEP = 8,
};

enum shown_value {
    SHARES,
    PERIODS,
    SAMPLES,
    SHOWN_VALUE_COUNT
};

/* A callee's page starts with those of its caller's. */
struct annotate_settings {
    enum shown_value value;
    struct percent_type percent_type;
    bool hides_source;
    bool hides_line_numbers;
    bool hides_arrows;
    bool shows_bytes;
};

struct annotate_page {
    struct page page;
    struct line_subject function;
    struct annotate_settings settings;
    struct annotation *annotation; /* NULL while live data has none of the function */
    VEC(size_t) shown;             /* indexes of its lines */
    struct scroll scroll;
    int shift; /* columns of text that are scrolled out on the left */
    char search[SEARCH_SIZE];
};

static size_t selected_index(const struct annotate_page *view)
{
    return view->shown.items[view->scroll.selected];
}

static const struct page_kind annotate_kind;

static const struct annotation_line *line_at(const struct annotate_page *view, size_t row)
{
    return &view->annotation->lines.items[view->shown.items[row]];
}

/* A line that is out of view comes to the middle. */
static void go_to(struct annotate_page *view, size_t index)
{
    struct scroll *scroll = &view->scroll;
    size_t row = 0;

    while (row + 1 < view->shown.count && view->shown.items[row] < index)
        row++;
    scroll->selected = row;
    if (row < scroll->first || row - scroll->first >= (size_t)scroll->height)
        scroll->first = row - MIN(row, (size_t)scroll->height / 2);
}

static int choose_lines(struct annotate_page *view)
{
    view->shown.count = 0;
    for (size_t i = 0; i < view->annotation->lines.count; i++)
        if (!view->settings.hides_source ||
            view->annotation->lines.items[i].kind == LINE_INSTRUCTION)
            TRY(vec_push(&view->shown, i));
    scroll_fit(&view->scroll, view->shown.count, view->scroll.height);
    return view->shown.count ? 0 : failure(ENODATA, "the function has no instructions");
}

static int build(struct browser *browser, struct binary *binary, const struct symbol *symbol,
                 struct annotation **annotation)
{
    struct annotate_options model = browser->options.annotate->model;
    AUTO(annotator) struct annotator *annotator = NULL;
    AUTO_VEC VEC(const struct profile_row *) rows = {0};

    vec_each(row, &browser->profile->rows)
        if (row->location->key.binary == binary &&
            thread_is_chosen(&browser->focus.thread, row->thread))
            TRY(vec_push(&rows, row));
    model.hides_source = false;
    TRY(annotator_new(browser->profile->session, &model, &annotator));

    struct annotation_request request = {binary, symbol, browser->listing->section, rows.items,
                                         rows.count};
    int result = annotation_build(annotator, &request, annotation);
    return result < 0 ? failure_context(result, "cannot annotate %s", symbol->name) : 0;
}

static int update(struct browser *browser, struct page *page)
{
    struct annotate_page *view = (struct annotate_page *)page;
    const struct symbol *symbol;
    struct binary *binary;

    if (view->annotation)
        annotation_free(TAKE(view->annotation));

    int result = subject_locate(&view->function, browser->profile, &binary, &symbol);
    if (result == 0)
        result = build(browser, binary, symbol, &view->annotation) ?: choose_lines(view);
    if (result < 0 && view->annotation)
        annotation_free(TAKE(view->annotation));
    return result == -ENODATA ? 0 : result;
}

static int value_width(const struct annotate_page *view)
{
    return view->settings.value == PERIODS ? PERIOD_WIDTH : VALUE_WIDTH;
}

static void draw_costs(const struct browser *browser, const struct annotate_page *view,
                       struct pen *pen, const struct annotation_line *line)
{
    struct percent_type type = view->settings.percent_type;
    int width = value_width(view);

    for (size_t i = 0; i < view->annotation->event_count; i++) {
        struct weight all = browser->listing->section->events.items[i].total;
        struct weight whole = type.is_global ? all : view->annotation->totals[i];
        struct weight cost = line->costs[i];
        double share = type.by_samples ? percent_of(cost.samples, whole.samples)
                                       : percent_of(cost.period, whole.period);

        if (line->kind != LINE_INSTRUCTION || cost.samples == 0)
            pen->column += width;
        else if (view->settings.value == SHARES)
            pen_printf(pen, style_of_share(share), "%*.2f", width, share);
        else
            pen_printf(pen, style_of_share(share), "%*" PRIu64, width,
                       view->settings.value == PERIODS ? cost.period : cost.samples);
    }
}

/* The selected jump is joined to its target. */
static const char *arrow_at(const struct annotate_page *view, const struct pen *pen, size_t index)
{
    size_t from = selected_index(view);
    const struct annotation_line *jump = &view->annotation->lines.items[from];
    size_t to = jump->kind == LINE_INSTRUCTION ? jump->target_line : NO_LINE;

    if (view->settings.hides_arrows || to == NO_LINE || index < MIN(from, to) ||
        index > MAX(from, to))
        return "  ";
    if (index == to)
        return to < from ? pen_sign(pen, "┌→", "+>") : pen_sign(pen, "└→", "+>");
    if (index == from)
        return to < from ? pen_sign(pen, "└─", "+-") : pen_sign(pen, "┌─", "+-");
    return pen_sign(pen, "│ ", "| ");
}

static const char *flow_sign(const struct pen *pen, const struct annotation_line *line,
                             size_t index)
{
    if (line->target_line != NO_LINE)
        return line->target_line > index ? pen_sign(pen, "↓ ", "v ") : pen_sign(pen, "↑ ", "^ ");
    if (line->flow == FLOW_RETURN)
        return pen_sign(pen, "← ", "< ");
    return line->flow == FLOW_NEXT ? "  " : pen_sign(pen, "→ ", "> ");
}

static void draw_bytes(const struct annotate_page *view, struct pen *pen,
                       const struct annotation_line *line)
{
    int end = pen->column + 3 * BYTES_SHOWN;

    for (uint32_t i = 0; i < line->size; i++)
        pen_printf(pen, STYLE_FAINT, "%02x ", view->annotation->code[line->offset + i]);
    pen->column = MAX(pen->column, end);
}

static void draw_line(const struct browser *browser, const struct annotate_page *view,
                      struct pen *pen, size_t index)
{
    const struct annotation *annotation = view->annotation;
    const struct annotation_line *line = &annotation->lines.items[index];
    const char *text = line->text + string_fitting(line->text, view->shift);
    bool is_found = *view->search && search_matches(view->search, line->text);
    int digits = MAX(snprintf(NULL, 0, "%" PRIx64, vec_last(&annotation->lines)->address), 5);

    draw_costs(browser, view, pen, line);
    pen->column++;
    pen_write(pen, STYLE_ACCENT, arrow_at(view, pen, index));
    if (line->kind == LINE_INSTRUCTION) {
        pen_printf(pen, line->is_jump_target ? STYLE_STRONG : STYLE_FAINT, "%*" PRIx64 "%c  ",
                   digits, line->address, line->is_jump_target ? ':' : ' ');
        if (view->settings.shows_bytes)
            draw_bytes(view, pen, line);
        pen_write(pen, STYLE_ACCENT, flow_sign(pen, line, index));
    } else if (line->kind == LINE_SOURCE && !view->settings.hides_line_numbers) {
        pen_printf(pen, STYLE_ACCENT, "%*" PRIu32 " ", digits, line->line_number);
    }

    enum style style = is_found                    ? STYLE_FOUND
                       : line->kind == LINE_SOURCE ? STYLE_ACCENT
                       : line->kind == LINE_PLACE  ? STYLE_FAINT
                                                   : STYLE_PLAIN;
    AUTO_TEXT struct text folded = {0};
    if (line->kind != LINE_SOURCE && !view->shift)
        text = name_fold_templates(text, pen_room(pen), line->kind == LINE_INSTRUCTION,
                                   pen_ellipsis(pen), &folded);
    pen_write_cell(pen, style, text, MIN(string_width(text), pen_room(pen)));
}

static void draw_heading(const struct browser *browser, const struct annotate_page *view)
{
    static const char *const titles[] = {"Percent", "Period", "Samples"};
    const struct line_subject *function = &view->function;
    struct percent_type type = view->settings.percent_type;
    struct pen pen = browser_pen(browser, 1, false);
    struct weight total = view->annotation->totals[browser->member];
    char about[128];

    snprintf(about, sizeof(about), "  %.2f%%, %" PRIu64 " sample%s, in ",
             percent_of(total.period, browser_event(browser)->total.period), total.samples,
             total.samples == 1 ? "" : "s");
    pen_printf(&pen, STYLE_ACCENT, "%*s   ", value_width(view) * (int)view->annotation->event_count,
               view->settings.value != SHARES ? titles[view->settings.value]
               : type.is_global               ? (type.by_samples ? "All hits" : "Of all")
                                              : (type.by_samples ? "Hits" : "Percent"));

    int room = pen_room(&pen) - string_width(about) - string_width(function->binary);
    pen_write_name(&pen, STYLE_STRONG, function->function,
                   MIN(string_width(function->function), MAX(room, pen_room(&pen) / 2)));
    pen_write(&pen, STYLE_FAINT, about);
    pen_write(&pen, STYLE_FAINT, function->binary);
}

static int draw(struct browser *browser, struct page *page)
{
    struct annotate_page *view = (struct annotate_page *)page;
    int row = 2;

    if (!view->annotation) {
        struct pen pen = browser_pen(browser, 1, false);
        pen_write(&pen, STYLE_FAINT, " No samples to show in ");
        pen_write_name(&pen, STYLE_FAINT, view->function.function, pen.end);
        return 0;
    }
    draw_heading(browser, view);
    scroll_fit(&view->scroll, view->shown.count, browser_bottom(browser) - row);
    for (size_t i = view->scroll.first; i < view->shown.count && row < browser_bottom(browser);
         i++) {
        struct pen pen = browser_pen(browser, row++, i == view->scroll.selected);
        draw_line(browser, view, &pen, view->shown.items[i]);
    }
    return 0;
}

/* Goes `step` places on among the instructions with samples, or with 0 to the hottest. */
static int go_to_hot(const struct browser *browser, struct annotate_page *view, int step)
{
    AUTO_VEC VEC(struct heat) hot = {0};
    size_t next = 0;

    vec_each(index, &view->shown) {
        const struct annotation_line *line = &view->annotation->lines.items[*index];
        if (line->kind == LINE_INSTRUCTION && line->costs[browser->member].samples)
            TRY(vec_push(&hot, (struct heat){line->costs[browser->member].period, *index}));
    }
    if (hot.count == 0)
        return failure(ENODATA, "no sample fell in the function's own code");
    vec_sort(&hot, compare_heat);
    for (size_t i = 0; step && i < hot.count; i++)
        if (hot.items[i].index == selected_index(view))
            next = (step > 0 ? i + 1 : i + hot.count - 1) % hot.count;
    go_to(view, hot.items[next].index);
    return 0;
}

static int go_to_found(struct annotate_page *view)
{
    size_t count = view->shown.count;

    for (size_t i = 1; *view->search && i <= count; i++) {
        size_t row = (view->scroll.selected + i) % count;
        if (search_matches(view->search, line_at(view, row)->text)) {
            go_to(view, view->shown.items[row]);
            return 0;
        }
    }
    return failure(ENOENT, "no line matches '%s'; / searches", view->search);
}

static int accept_search(struct browser *browser, struct page *page, const char *answer)
{
    struct annotate_page *view = (struct annotate_page *)page;

    (void)browser;
    snprintf(view->search, sizeof(view->search), "%s", answer);
    return *answer && view->annotation ? go_to_found(view) : 0;
}

static int open_symbol(struct browser *browser, struct binary *binary, const struct symbol *symbol,
                       struct annotate_settings settings)
{
    AUTO(annotation) struct annotation *annotation = NULL;
    struct line_subject function = {.binary = binary_spec(binary)->short_name,
                                    .function = symbol->name,
                                    .address = symbol->start};

    TRY(build(browser, binary, symbol, &annotation));
    struct annotate_page *view = TRY_MEMORY(browser_push(browser, &annotate_kind));
    view->page.edition = browser->edition;
    view->annotation = TAKE(annotation);
    view->function = function;
    view->settings = settings;
    view->scroll.height = browser_bottom(browser) - 2;

    int result = subject_keep(browser, &view->function) ?: choose_lines(view);
    if (result < 0) {
        browser_pop(browser);
        return result;
    }
    if (view->annotation->hottest_line != NO_LINE)
        go_to(view, view->annotation->hottest_line);
    if (view->annotation->notes.count)
        text_add(&browser->message, view->annotation->notes.items[0]);
    return 0;
}

static int follow(struct browser *browser, struct annotate_page *view)
{
    const struct annotation_line *line = line_at(view, view->scroll.selected);

    if (line->kind != LINE_INSTRUCTION || line->flow == FLOW_NEXT)
        return failure(EINVAL, "Enter follows a jump, a call or a return");
    if (line->callee)
        return open_symbol(browser, view->annotation->binary, line->callee, view->settings);
    if (line->flow == FLOW_RETURN)
        browser_pop(browser);
    else if (line->target_line != NO_LINE)
        go_to(view, line->target_line);
    else
        return failure(ENOENT, "the instruction does not say which function it goes to");
    return 0;
}

static int toggle_source(struct annotate_page *view)
{
    size_t index = selected_index(view);

    view->settings.hides_source ^= true;
    TRY(choose_lines(view));
    go_to(view, index);
    return 0;
}

static int tell_place(struct browser *browser, const struct annotate_page *view)
{
    const struct annotation_line *line = line_at(view, view->scroll.selected);

    if (!line->file)
        return failure(ENOENT, "the binary does not say which line this is; build it with -g");
    text_printf(&browser->message, "%s:%" PRIu32, line->file, line->line_number);
    return 0;
}

static bool change_setting(struct annotate_settings *settings, int key)
{
    bool *setting = key == 'o'   ? &settings->shows_bytes
                    : key == 'k' ? &settings->hides_line_numbers
                    : key == 'j' ? &settings->hides_arrows
                    : key == 'p' ? &settings->percent_type.is_global
                    : key == 'b' ? &settings->percent_type.by_samples
                                 : NULL;

    if (setting)
        *setting ^= true;
    if (key == 't')
        settings->value = (settings->value + 1) % SHOWN_VALUE_COUNT;
    return setting || key == 't';
}

static int press(struct browser *browser, struct page *page, int key)
{
    struct annotate_page *view = (struct annotate_page *)page;

    if (!view->annotation)
        return KEY_UNUSED;
    switch (key) {
    case PRESS_ENTER:
    case PRESS_RIGHT:
        return follow(browser, view);
    case 'H':
        return go_to_hot(browser, view, 0);
    case PRESS_TAB:
    case PRESS_BACK_TAB:
        return go_to_hot(browser, view, key == PRESS_TAB ? 1 : -1);
    case 's':
        return toggle_source(view);
    case 'l':
        return tell_place(browser, view);
    case '/':
        return prompt_open(browser, "Search: ", NULL, accept_search);
    case 'n':
        return go_to_found(view);
    case 'c':
        return calls_page_open(browser, &view->function);
    case '<':
    case '>':
        view->shift = MAX(view->shift + (key == '<' ? -SIDEWAYS_STEP : SIDEWAYS_STEP), 0);
        return 0;
    default:
        return scroll_press(&view->scroll, key) || change_setting(&view->settings, key)
                   ? 0
                   : KEY_UNUSED;
    }
}

static void release(struct page *page)
{
    struct annotate_page *view = (struct annotate_page *)page;

    if (view->annotation)
        annotation_free(view->annotation);
    vec_release(&view->shown);
}

static const struct key_help keys[] = {
    {"Up Down", "move; so do PgUp, PgDn, Space, Home and End"},
    {"Enter Right", "follow a jump, a call or a return", "follow"},
    {"Left", "go back"},
    {"H", "go to the hottest instruction", "hottest"},
    {"Tab Shift-Tab", "the next colder or hotter one", "next"},
    {"s", "hide or show the source", "source"},
    {"/", "search", "search"},
    {"n", "go to the next match"},
    {"c", "callers and callees of the function", "calls"},
    {"o", "show or hide the bytes of the instructions"},
    {"k", "hide or show the line numbers"},
    {"l", "tell the file and the line"},
    {"j", "hide or show the arrow of a jump"},
    {"t", "show percentages, periods or samples"},
    {"p", "percentages of the function, or of all"},
    {"b", "percentages by period, or by samples"},
    {"< >", "scroll sideways"},
    {0},
};

static const struct page_kind annotate_kind = {
    .name = "Keys for an annotated function",
    .keys = keys,
    .size = sizeof(struct annotate_page),
    .update = update,
    .draw = draw,
    .press = press,
    .release = release,
};

int annotate_page_open(struct browser *browser, const struct line_subject *subject)
{
    const struct annotate_text_options *options = browser->options.annotate;
    struct annotate_settings settings = {
        .value = options->shows_samples  ? SAMPLES
                 : options->shows_period ? PERIODS
                                         : SHARES,
        .percent_type = options->percent_type,
        .hides_source = options->model.hides_source,
        .shows_bytes = options->shows_bytes,
    };
    const struct symbol *symbol;
    struct binary *binary;

    TRY(subject_locate(subject, browser->profile, &binary, &symbol));
    return open_symbol(browser, binary, symbol, settings);
}

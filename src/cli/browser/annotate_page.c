#include "cli/browser/annotate_page.h"

#include "views/browse/outline.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SIDEWAYS_STEP = 8,
};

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

static bool is_in_thread(const struct profile_row *row, void *choice)
{
    return thread_is_chosen(choice, row->thread);
}

static int build(struct browser *browser, struct binary *binary, const struct symbol *symbol,
                 struct annotation **annotation)
{
    const struct annotate_text_options *options = browser->options.annotate;
    struct annotate_options model = options ? options->model : (struct annotate_options){0};
    AUTO(annotator) struct annotator *annotator = NULL;
    AUTO_VEC VEC(const struct event *) events = {0};

    vec_each(member, &browser->listing->section->events)
        TRY(vec_push(&events, member->event));
    model.hides_source = false;
    TRY(annotator_new(browser->profile->session, &model, &annotator));

    struct annotation_request request = {
        .binary = binary,
        .symbol = symbol,
        .events = events.items,
        .event_count = events.count,
        .rows = browser->profile->rows.items,
        .row_count = browser->profile->rows.count,
        .keeps = is_in_thread,
        .context = &browser->focus.thread,
    };
    int result = annotation_build(annotator, &request, annotation);
    return result < 0 ? failure_context(result, "cannot annotate %s", symbol->name) : 0;
}

static int locate(const struct browser *browser, const struct line_subject *subject,
                  struct binary **binary, const struct symbol **symbol)
{
    struct location *location;

    TRY(subject_locate(subject, browser->profile, &location));
    *binary = location->key.binary;
    return location_symbol(location, symbol);
}

static int update(struct browser *browser, struct page *page)
{
    struct annotate_page *view = (struct annotate_page *)page;
    const struct symbol *symbol;
    struct binary *binary;

    if (view->annotation)
        annotation_free(TAKE(view->annotation));

    int result = locate(browser, &view->function.subject, &binary, &symbol);
    if (result == 0)
        result = build(browser, binary, symbol, &view->annotation) ?: choose_lines(view);
    if (result < 0 && view->annotation)
        annotation_free(TAKE(view->annotation));
    return result == -ENODATA ? 0 : result;
}

struct heat {
    uint64_t period;
    size_t index;
};

static int compare_heat(const void *left, const void *right)
{
    const struct heat *a = left;
    const struct heat *b = right;
    return COMPARE(b->period, a->period) ?: COMPARE(a->index, b->index);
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
    struct annotate_page *view;

    TRY(build(browser, binary, symbol, &annotation));
    TRY(browser_push(browser, &annotate_kind, &view));
    view->page.edition = browser->edition;
    view->annotation = TAKE(annotation);
    view->settings = settings;
    view->scroll.height = browser_bottom(browser) - 2;

    int result = subject_keep(&view->function, &function) ?: choose_lines(view);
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
        return prompt_open(browser, &(struct prompt){"Search: ", "", false, accept_search});
    case 'n':
        return go_to_found(view);
    case 'c':
        return calls_page_open(browser, &view->function.subject);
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
    text_release(&view->function.names);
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
    .draw = annotate_page_draw,
    .press = press,
    .release = release,
};

int annotate_page_open(struct browser *browser, const struct line_subject *subject)
{
    const struct annotate_text_options *options = browser->options.annotate;
    struct annotate_settings settings = {0};
    const struct symbol *symbol;
    struct binary *binary;

    if (options)
        settings = (struct annotate_settings){
            .value = options->shows_samples  ? SAMPLES
                     : options->shows_period ? PERIODS
                                             : SHARES,
            .percent_type = options->percent_type,
            .hides_source = options->model.hides_source,
            .shows_bytes = options->shows_bytes,
        };
    TRY(locate(browser, subject, &binary, &symbol));
    return open_symbol(browser, binary, symbol, settings);
}

/* The first and the last line of the screen, and the help that the last one points to. */
#include "cli/browser/page.h"

#include <inttypes.h>

static const struct key_help general_keys[] = {
    {"i", "where and how the recording was made"},
    {"N", "notes, and what plugins have printed"},
    {"Ctrl-L", "draw the screen again"},
    {"? h F1", "this list"},
    {"Esc", "zoom out, or go back"},
    {"q", "go back, or quit"},
    {0},
};

static void describe_focus(const struct browser *browser, const char *bar, struct text *title)
{
    const struct focus *focus = &browser->focus;

    if (focus->thread.match != ANY_THREAD) {
        text_add(title, bar);
        thread_choice_describe(&focus->thread, title);
    }
    if (focus->binary || focus->only_kernel)
        text_printf(title, "%sin %s", bar, focus->binary ?: "the kernel");
    if (browser->is_relative && title->size)
        text_printf(title, "%srelative", bar);
    if (browser->report.percent_limit > 0)
        text_printf(title, "%s%g%% and more", bar, browser->report.percent_limit);
}

static void describe_event(const struct browser *browser, struct text *title)
{
    const struct listing *listing = browser->listing;
    uint64_t samples = listing->in_focus[browser->member].samples;

    text_printf(title, " %" PRIu64 " %s of %s", samples,
                listing->options.branches == BRANCHES_COUNTED ? "branches"
                : samples == 1                                ? "sample"
                                                              : "samples",
                browser_event(browser)->event->name);
    if (listing->section->events.count > 1)
        text_printf(title, " (column %zu of %zu)", browser->member + 1,
                    listing->section->events.count);
    if (listing->sections.count > 1)
        text_printf(title, " (event %zu of %zu)", listing->section_number + 1,
                    listing->sections.count);
}

/* Where room is short, the zoom matters most, as it changes what the numbers mean. */
void browser_draw_title(struct browser *browser)
{
    struct pen pen = {&browser->display, 0, 0, browser->display.columns};
    const char *status = text_string(&browser->status);
    AUTO_TEXT struct text event = {0};
    AUTO_TEXT struct text focus = {0};

    describe_event(browser, &event);
    describe_focus(browser, pen_sign(&pen, " │ ", " | "), &focus);

    int room = MAX(pen.end - string_width(text_string(&focus)), pen.end / 3);
    pen_write_cell(&pen, STYLE_TITLE, text_string(&event),
                   MIN(string_width(text_string(&event)), room));
    pen_write(&pen, STYLE_TITLE, text_string(&focus));
    pen_skip_to(&pen, STYLE_TITLE, MAX(pen.column + 2, pen.end - string_width(status) - 1));
    pen_write_cell(&pen, STYLE_TITLE, status, pen_room(&pen));
}

static void draw_hints(struct pen *pen, const struct key_help *keys)
{
    for (; keys->keys; keys++) {
        int length = (int)strcspn(keys->keys, " ");
        if (!keys->hint || length + string_width(keys->hint) + 3 > pen_room(pen))
            continue;
        pen_printf(pen, STYLE_ACCENT, " %.*s", length, keys->keys);
        pen_printf(pen, STYLE_FAINT, " %s ", keys->hint);
    }
}

void browser_draw_last_line(struct browser *browser)
{
    struct pen pen = browser_pen(browser, browser_bottom(browser), false);
    const struct page *page = browser->top;

    if (page->kind->is_prompt)
        return;
    if (!page->kind->is_popup)
        draw_hints(&pen, (const struct key_help[]){{"?", "", "keys"}, {0}});
    if (browser->message.size) {
        pen_write(&pen, STYLE_NOTE, " ");
        pen_write_cell(&pen, STYLE_NOTE, text_string(&browser->message), pen_room(&pen));
        return;
    }
    if (!page->kind->is_popup)
        draw_hints(&pen, (const struct key_help[]){
                             {"q", "", page->below && !page->is_last ? "back" : "quit"}, {0}});
    draw_hints(&pen, page->kind->keys);
    if (page->kind->subject)
        draw_hints(&pen, action_keys);
}

static void list_keys(struct text *help, const struct key_help *keys)
{
    for (; keys->keys; keys++)
        text_printf(help, "%s\t%s\n", keys->keys, keys->help);
}

int help_open(struct browser *browser)
{
    const struct page_kind *kind = browser->top->kind;
    AUTO_TEXT struct text help = {0};

    list_keys(&help, kind->keys);
    for (const struct browser_key *own = browser->options.keys; own && own->key; own++)
        text_printf(&help, "%c\t%s\n", own->key, own->help);
    if (kind->subject)
        list_keys(&help, action_keys);
    list_keys(&help, general_keys);
    return text_popup_open(browser, kind->name, text_string(&help));
}

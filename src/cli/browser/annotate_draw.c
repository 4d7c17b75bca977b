/* Draws the annotation page, whose state and keys are in annotate_page.c. */
#include "base/percent.h"
#include "cli/browser/annotate_page.h"
#include "views/browse/outline.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    VALUE_WIDTH = 8,
    PERIOD_WIDTH = 13,
    BYTES_SHOWN = 8,
};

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
        struct cost whole =
            type.is_global ? (struct cost){all.samples, all.period} : view->annotation->totals[i];
        struct cost cost = line->costs[i];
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
    const struct line_subject *function = &view->function.subject;
    struct percent_type type = view->settings.percent_type;
    struct pen pen = browser_pen(browser, 1, false);
    struct cost total = view->annotation->totals[browser->member];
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

int annotate_page_draw(struct browser *browser, struct page *page)
{
    struct annotate_page *view = (struct annotate_page *)page;
    int row = 2;

    if (!view->annotation) {
        struct pen pen = browser_pen(browser, 1, false);
        pen_write(&pen, STYLE_FAINT, " No samples to show in ");
        pen_write_name(&pen, STYLE_FAINT, view->function.subject.function, pen.end);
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

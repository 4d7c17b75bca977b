/* One annotated function as text. */
#include "views/annotate/annotate.h"

#include "base/percent.h"
#include "views/colours.h"
#include "views/report/table.h"

#include <inttypes.h>

#define LEAST_LINE_SHARE 0.5 /* percent; perf names no line at or below it */

enum {
    COLUMN_WIDTH = 8,
    PERIOD_WIDTH = 12,
    BYTES_WIDTH = 24,
    MOST_BYTES = 15,
};

/* All the instructions of one source line. */
struct line_sum {
    const char *file;
    uint32_t number;
    struct weight *costs;
};

static double share_of(const struct annotation_listing *listing, const struct weight *costs,
                       size_t event)
{
    struct percent_type type = listing->options->percent_type;
    struct weight whole = type.is_global ? listing->section->events.items[event].total
                                         : listing->annotation->totals[event];

    return type.by_samples ? percent_of(costs[event].samples, whole.samples)
                           : percent_of(costs[event].period, whole.period);
}

static bool is_above(const struct annotation_listing *listing, const struct weight *costs,
                     double share)
{
    for (size_t i = 0; i < listing->annotation->event_count; i++)
        if (share_of(listing, costs, i) > share)
            return true;
    return false;
}

static void add_file_line(const struct annotation_listing *listing, const char *file,
                          uint32_t number, struct text *text)
{
    text_add_name(text, listing->options->full_paths ? file : basename(file));
    text_printf(text, ":%u", number);
}

static int compare_places(const void *left, const void *right)
{
    const struct line_sum *a = left;
    const struct line_sum *b = right;
    return strcmp(a->file, b->file) ?: COMPARE(a->number, b->number);
}

static int compare_sums(const void *left, const void *right)
{
    const struct line_sum *a = left;
    const struct line_sum *b = right;
    return COMPARE(b->costs->period, a->costs->period) ?: compare_places(a, b);
}

static int add_summary(const struct annotation_listing *listing, struct text *text)
{
    const struct annotation *annotation = listing->annotation;
    CLEANUP(arena_release) struct arena arena = {0};
    AUTO_VEC VEC(struct line_sum) parts = {0};
    AUTO_VEC VEC(struct line_sum) sums = {0};

    vec_each(line, &annotation->lines)
        if (line->kind == LINE_INSTRUCTION && line->file && is_above(listing, line->costs, 0))
            TRY(vec_push(&parts, (struct line_sum){line->file, line->line_number, line->costs}));
    vec_sort(&parts, compare_places);
    vec_each(part, &parts) {
        if (!sums.count || compare_places(vec_last(&sums), part) != 0) {
            struct weight *costs =
                TRY_MEMORY(arena_array(&arena, annotation->event_count, sizeof(*costs)));
            TRY(vec_push(&sums, (struct line_sum){part->file, part->number, costs}));
        }
        annotation_add_costs(annotation, vec_last(&sums)->costs, part->costs);
    }
    vec_sort(&sums, compare_sums);

    text_add(text, "\nSorted summary for file ");
    text_add_name(text, binary_spec(annotation->binary)->path);
    text_add(text, "\n----------------------------------------------\n\n");
    vec_each(sum, &sums) {
        if (!is_above(listing, sum->costs, LEAST_LINE_SHARE))
            continue;
        for (size_t i = 0; i < annotation->event_count; i++)
            text_add_fixed(text, share_of(listing, sum->costs, i), COLUMN_WIDTH, 2);
        text_add_char(text, ' ');
        add_file_line(listing, sum->file, sum->number, text);
        text_add_char(text, '\n');
    }
    return 0;
}

size_t annotate_cost_width(const struct annotate_text_options *options)
{
    return options->shows_period ? PERIOD_WIDTH : COLUMN_WIDTH;
}

static size_t margin_of(const struct annotation_listing *listing)
{
    return listing->annotation->event_count * annotate_cost_width(listing->options);
}

static void add_margin(const struct annotation_listing *listing, struct text *text)
{
    text_add_repeated(text, ' ', margin_of(listing));
    text_add(text, " : ");
}

const char *annotate_cost_title(const struct annotate_text_options *options)
{
    return options->shows_period ? "Period" : options->shows_samples ? "Samples" : "Percent";
}

static void add_heading(const struct annotation_listing *listing, struct text *text)
{
    const struct annotate_text_options *options = listing->options;
    const struct annotation *annotation = listing->annotation;
    const struct binary_spec *spec = binary_spec(annotation->binary);
    size_t start = text->size;

    text_printf(text, " %-*s|\tSource code & Disassembly of ", (int)margin_of(listing),
                annotate_cost_title(options));
    text_add_name(text, options->full_paths ? spec->path : spec->short_name);
    text_add(text, " for ");
    section_add_name(listing->section, listing->header, text);
    text_printf(text, " (%" PRIu64 " samples, percent: %s %s)\n", annotation->totals->samples,
                options->percent_type.is_global ? "global" : "local",
                options->percent_type.by_samples ? "hits" : "period");
    text_add_repeated(text, '-', text->size - start + 4);
    text_add_char(text, '\n');

    const struct annotation_line *last = vec_last(&annotation->lines);
    add_margin(listing, text);
    text_printf(text, "%016" PRIx64 " <", last->address - last->offset);
    text_add_name(text, annotation->symbol->name);
    text_add(text, ">:\n");
}

void annotate_add_cost(const struct annotate_text_options *options, struct weight cost,
                       double share, bool is_padded, struct text *text)
{
    const char *colour_end = options->has_colours ? text_start_colour(text, share) : "";
    unsigned width = is_padded ? (unsigned)annotate_cost_width(options) - 1 : 0;

    text_add_char(text, ' ');
    if (options->shows_period || options->shows_samples)
        text_add_unsigned(text, options->shows_period ? cost.period : cost.samples, width);
    else
        text_add_fixed(text, share, width, 2);
    text_add(text, colour_end);
}

static void add_number(const struct annotation_listing *listing, const struct weight *costs,
                       size_t event, bool is_padded, struct text *text)
{
    annotate_add_cost(listing->options, costs[event], share_of(listing, costs, event), is_padded,
                      text);
}

static void add_code(const struct annotation_listing *listing, const struct annotation_line *line,
                     struct text *text)
{
    if (listing->options->shows_bytes) {
        size_t count = MIN(line->size, MOST_BYTES);
        for (size_t i = 0; i < count; i++)
            text_printf(text, "%02x ", listing->annotation->code[line->offset + i]);
        text_add_repeated(text, ' ', BYTES_WIDTH - MIN(3 * count, BYTES_WIDTH));
    }
    if (listing->options->is_like_browser && line->target_line != NO_LINE)
        text_printf(text, "%-6.*s %x", (int)strcspn(line->text, " "), line->text,
                    listing->annotation->lines.items[line->target_line].offset);
    else
        text_add(text, line->text);
    if (listing->options->shows_lines && line->file &&
        is_above(listing, line->costs, LEAST_LINE_SHARE)) {
        text_add(text, " // ");
        add_file_line(listing, line->file, line->line_number, text);
    }
}

static void add_instruction(const struct annotation_listing *listing,
                            const struct annotation_line *line, struct text *text)
{
    for (size_t i = 0; i < listing->annotation->event_count; i++)
        add_number(listing, line->costs, i, true, text);
    text_add(text, " :   ");
    text_add_hex(text, line->address, 0);
    text_add(text, ":   ");
    add_code(listing, line, text);
}

/* Its share stands at its end, so that the margin still adds up to the function's whole. */
static void add_source(const struct annotation_listing *listing, const struct annotation_line *line,
                       struct text *text)
{
    add_margin(listing, text);
    if (line->kind == LINE_SOURCE)
        text_printf(text, "%-4u ", line->line_number);
    text_add(text, line->text + strspn(line->text, " "));
    if (line[1].kind != LINE_INSTRUCTION || !is_above(listing, line->costs, 0))
        return;

    text_add(text, "  //");
    for (size_t i = 0; i < listing->annotation->event_count; i++) {
        add_number(listing, line->costs, i, false, text);
        text_add(text,
                 listing->options->shows_period || listing->options->shows_samples ? "" : "%");
    }
}

static void add_browser_heading(const struct annotation_listing *listing, struct text *text)
{
    const struct percent_type type = listing->options->percent_type;
    const struct section *section = listing->section;
    const struct perf_event_attr *attr = &section->events.items->event->attr;
    struct weight total = {0};

    /* As in perf, naming a function leaves the samples of the others out. */
    for (size_t i = 0; i < section->events.count; i++)
        weight_add(&total, listing->options->symbol ? listing->annotation->totals[i]
                                                    : section->events.items[i].total);
    text_add(text, "Samples: ");
    text_add_rounded_count(text, total.samples);
    text_add(text, section->events.count > 1 ? " of events '" : " of event '");
    section_add_name(section, listing->header, text);
    text_printf(text, "', %" PRIu64 " Hz, Event count (approx.): %" PRIu64 ", [percent: %s %s]\n",
                (uint64_t)attr->sample_freq, total.period, type.is_global ? "global" : "local",
                type.by_samples ? "hits" : "period");
    text_add_name(text, listing->annotation->symbol->name);
    text_add(text, "() ");
    text_add_name(text, binary_spec(listing->annotation->binary)->path);
    text_printf(text, "\n%s\n", annotate_cost_title(listing->options));
}

static const char *arrow_of(const struct annotation *annotation, const struct annotation_line *line)
{
    if (line->target_line != NO_LINE)
        return &annotation->lines.items[line->target_line] > line ? "↓" : "↑";
    return line->flow == FLOW_RETURN ? "←" : line->flow == FLOW_NEXT ? " " : "→";
}

/* Only what cost something has a number, and only the target of a jump its offset. */
static void add_browser_line(const struct annotation_listing *listing,
                             const struct annotation_line *line, struct text *text)
{
    const struct annotation *annotation = listing->annotation;
    size_t digits = 1 + (size_t)(63 - __builtin_clzll(annotation->symbol->size | 1)) / 4;
    bool is_code = line->kind == LINE_INSTRUCTION;

    for (size_t i = 0; i < annotation->event_count; i++) {
        if (is_code && line->costs[i].samples)
            add_number(listing, line->costs, i, true, text);
        else
            text_add_repeated(text, ' ', margin_of(listing) / annotation->event_count);
    }
    if (is_code && line->is_jump_target)
        text_printf(text, " %*x: ", (int)digits, line->offset);
    else
        text_add_repeated(text, ' ', digits + 3);
    text_printf(text, "%s ", is_code ? arrow_of(annotation, line) : " ");
    if (is_code)
        add_code(listing, line, text);
    else
        text_add(text, line->text + strspn(line->text, " "));
}

int listing_add(const struct annotation_listing *listing, struct text *text)
{
    if (listing->options->shows_lines)
        TRY(add_summary(listing, text));
    (listing->options->is_like_browser ? add_browser_heading : add_heading)(listing, text);
    vec_each(line, &listing->annotation->lines) {
        if (listing->options->is_like_browser)
            add_browser_line(listing, line, text);
        else
            (line->kind == LINE_INSTRUCTION ? add_instruction : add_source)(listing, line, text);
        text_add_char(text, '\n');
    }
    return text_status(text);
}

#include "stat/layout.h"

#include "base/clock.h"

#include <inttypes.h>
#include <math.h>

#define PLAIN "\033[m"

enum {
    VALUE_WIDTH = 18,
    NAME_WIDTH = 32,
    FIGURE_WIDTH = 35,
    METRIC_WIDTH = 38,
    METRIC_VALUE_WIDTH = 8,
    METRIC_COLUMN_WIDTH = 20,
    CGROUP_WIDTH = 17,
    INTERVALS_PER_HEADING = 25,
    LONGEST_BAR = 40,
};

static const struct {
    const char *name;
    const char *heading;
    unsigned label_width;
} columns[] = {
    [SPLIT_NONE] = {"", "             counts", 0},
    [SPLIT_CPU] = {"cpu", " CPU                    counts", 11},
    [SPLIT_CORE] = {"core", " core            cpus             counts", 15},
    [SPLIT_DIE] = {"die", " die          cpus             counts", 12},
    [SPLIT_SOCKET] = {"socket", " socket cpus             counts", 6},
    [SPLIT_NODE] = {"node", " node   cpus             counts", 6},
    [SPLIT_THREAD] = {"comm-pid", "             comm-pid                  counts", 26},
    [SPLIT_CLUSTER] = {"cluster", " cluster              cpus             counts", 20},
    [SPLIT_CACHE] = {"cache", " cache                  cpus             counts", 22},
};

const char *layout_place_name(enum split split)
{
    return columns[split].name;
}

void layout_add_seconds(struct text *out, uint64_t time, unsigned width)
{
    text_printf(out, "%*" PRIu64 ".%09" PRIu64, (int)width, time / NS_PER_SECOND,
                time % NS_PER_SECOND);
}

static void pad(struct text *out, size_t start, size_t width)
{
    if (out->size < start + width)
        text_add_repeated(out, ' ', start + width - out->size);
}

static void add_padded(struct text *out, const char *name, size_t width)
{
    size_t start = out->size;
    text_add_name(out, name);
    pad(out, start, width);
}

static size_t column_width(const struct sheet *sheet, size_t column)
{
    return MAX(strlen(sheet->columns[column]), METRIC_COLUMN_WIDTH) + 1;
}

static void add_metric_titles(struct text *out, const struct sheet *sheet)
{
    enum split split = sheet->style->split;

    text_add(out, sheet->is_interval ? "#           time " : "");
    add_padded(out, sheet->is_interval ? columns[split].name : "", columns[split].label_width);
    if (split_needs_topology(split))
        text_add(out, sheet->is_interval ? " ctrs " : "      ");
    add_padded(out, "", sheet->has_cgroups ? CGROUP_WIDTH : 0);
    for (size_t i = 0; i < sheet->column_count; i++) {
        text_add_repeated(out, ' ', column_width(sheet, i) - strlen(sheet->columns[i]));
        text_add_name(out, sheet->columns[i]);
    }
    text_add_char(out, '\n');
}

static void add_heading(struct text *out, const struct sheet *sheet)
{
    const struct stat_style *style = sheet->style;

    if (!sheet->is_interval) {
        text_add(out, "\n Performance counter stats for ");
        text_add_name(out, sheet->subject);
        if (sheet->shows_spread)
            text_printf(out, " (%" PRIu64 " runs)", sheet->elapsed->count);
        text_add(out, ":\n\n");
    } else if (style->clears_screen) {
        text_add(out, "\033[H\033[2J");
    } else if (sheet->intervals % INTERVALS_PER_HEADING) {
        return;
    }
    if (style->metric_only)
        add_metric_titles(out, sheet);
    else if (sheet->is_interval)
        text_printf(out, "#           time%s %*s events\n", columns[style->split].heading,
                    (int)sheet->unit_width, "unit");
}

static void add_place(struct text *out, const struct sheet *sheet, const struct row *row)
{
    enum split split = sheet->style->split;
    const char *label = row->core ?: row->bucket->label;

    if (sheet->is_interval) {
        layout_add_seconds(out, sheet->time, 6);
        text_add_char(out, ' ');
    }
    size_t start = out->size;
    const char *dash = strrchr(label, '-');
    if (split == SPLIT_THREAD && dash) /* the dashes line up */
        text_add_repeated(out, ' ', 16 - MIN((size_t)(dash - label), 16));
    text_add_name(out, label);
    pad(out, start, columns[split].label_width);
    if (split_needs_topology(split))
        text_printf(out, " %4u ", row->cpu_count);
}

static void add_grouped(struct text *out, const struct row *row)
{
    AUTO_TEXT struct text plain = {0};
    text_add_fixed(&plain, row->value, 0, row->decimals);

    const char *digits = text_string(&plain);
    size_t whole = strspn(digits, "0123456789");
    pad(out, out->size, VALUE_WIDTH - MIN(plain.size + (whole ? whole - 1 : 0) / 3, VALUE_WIDTH));
    for (size_t i = 0; i < whole; i++) {
        if (i && (whole - i) % 3 == 0)
            text_add_char(out, ',');
        text_add_char(out, digits[i]);
    }
    text_add(out, digits + whole);
    out->failed |= plain.failed;
}

/* Returns how many of the bytes that it adds take no room. */
static size_t add_metric_value(struct text *out, const struct sheet *sheet,
                               const struct figure *figure, size_t width)
{
    static const char *const colors[] = {[RATING_GOOD] = "\033[32m", [RATING_BAD] = "\033[31m"};
    const char *color = sheet->style->has_colors ? colors[figure->rating] : NULL;
    AUTO_TEXT struct text value = {0};

    text_add(&value, figure->is_estimate ? "~" : "");
    text_add_fixed(&value, figure->value, 0, figure->decimals);
    text_add_repeated(out, ' ', width - MIN(value.size, width));
    text_printf(out, "%s%s%s", color ?: "", text_string(&value), color ? PLAIN : "");
    out->failed |= value.failed;
    return color ? strlen(color) + strlen(PLAIN) : 0;
}

static void add_figure(struct text *out, const struct sheet *sheet, const struct figure *figure)
{
    size_t start = out->size, width = FIGURE_WIDTH;

    if (figure->is_metric) {
        text_add(out, " # ");
        width = METRIC_WIDTH + add_metric_value(out, sheet, figure, METRIC_VALUE_WIDTH);
        text_add_char(out, ' ');
        text_add_name(out, figure->unit);
    } else if (figure->unit) {
        text_add(out, " # ");
        text_add_fixed(out, figure->value, 5 + figure->decimals, figure->decimals);
        text_printf(out, "%s %s", figure->sign, figure->unit);
    }
    pad(out, start, width);
}

static void add_spread(struct text *out, double spread)
{
    if (spread > 0) {
        text_add(out, "  ( +-");
        text_add_fixed(out, spread, 6, 2);
        text_add(out, "% )");
    }
}

static void end_line(struct text *out)
{
    while (out->size && out->bytes[out->size - 1] == ' ')
        out->size--;
    text_add_char(out, '\n');
}

static void add_row(struct text *out, const struct sheet *sheet, const struct row *row)
{
    size_t start = out->size;

    add_place(out, sheet, row);
    if (row->absence)
        text_printf(out, "%*s", VALUE_WIDTH, row->absence);
    else if (sheet->style->groups_digits)
        add_grouped(out, row);
    else
        text_add_fixed(out, row->value, VALUE_WIDTH, row->decimals);
    text_add_char(out, ' ');
    add_padded(out, row->unit, sheet->unit_width + 1);
    add_padded(out, row->name, NAME_WIDTH);
    if (row->cgroup) {
        text_add_char(out, ' ');
        text_add_name(out, row->cgroup);
    }

    size_t figure_column = out->size - start;
    add_figure(out, sheet, &row->figures[0]);
    for (size_t i = 1; i < row->figure_count; i++) {
        end_line(out);
        start = out->size;
        add_place(out, sheet, row);
        pad(out, start, figure_column);
        add_figure(out, sheet, &row->figures[i]);
    }
    add_spread(out, row->spread);
    if (row->is_partial) {
        text_add(out, "  (");
        text_add_fixed(out, row->running_percent, 0, 2);
        text_add(out, "%)");
    }
    end_line(out);
}

static void add_metric_row(struct text *out, const struct sheet *sheet, const struct row *row)
{
    add_place(out, sheet, row);
    if (row->cgroup)
        add_padded(out, row->cgroup, CGROUP_WIDTH);
    for (size_t i = 0; i < row->figure_count; i++) {
        text_add_char(out, ' ');
        add_metric_value(out, sheet, &row->figures[i], column_width(sheet, i) - 1);
    }
    end_line(out);
}

/* A bar has a mark for each 5% that its run is off the mean. */
static void add_runs(struct text *out, const struct sheet *sheet, unsigned decimals)
{
    int indent = 17 - 2 - (int)decimals;
    double mean = sheet->elapsed->mean / (double)NS_PER_SECOND;

    text_printf(out, " %*s# Table of individual measurements:\n", indent, "");
    for (size_t i = 0; i < sheet->elapsed->count; i++) {
        double time = (double)sheet->run_times[i] / (double)NS_PER_SECOND;
        text_add_fixed(out, time, VALUE_WIDTH, decimals);
        text_add(out, time < mean ? " (-" : " (+");
        text_add_fixed(out, fabs(time - mean), 0, decimals);
        text_add(out, ") ");
        text_add_repeated(out, '#', (size_t)fmin(1 + 20 * fabs(time - mean) / time, LONGEST_BAR));
        text_add_char(out, '\n');
    }
    text_printf(out, "\n %*s# Final result:\n", indent, "");
}

/* Shows the error to three digits, and the mean as far. */
static void add_mean_time(struct text *out, const struct sheet *sheet)
{
    double error = series_error(sheet->elapsed) / (double)NS_PER_SECOND;
    unsigned decimals = error > 0 ? (unsigned)fmax(fmin(ceil(-log10(error)) + 2, 9), 0) : 9;

    if (sheet->run_times)
        add_runs(out, sheet, decimals);
    text_add_fixed(out, sheet->elapsed->mean / (double)NS_PER_SECOND, VALUE_WIDTH, decimals);
    text_add(out, " +- ");
    text_add_fixed(out, error, 0, decimals);
    text_add(out, " seconds time elapsed");
    add_spread(out, series_spread(sheet->elapsed));
    text_add(out, "\n\n");
}

static void add_footer(struct text *out, const struct sheet *sheet)
{
    if (sheet->is_interval)
        return;
    if (!ends_with(text_string(out), "\n\n"))
        text_add_char(out, '\n');
    if (sheet->shows_spread) {
        add_mean_time(out, sheet);
        return;
    }
    text_add_fixed(out, sheet->elapsed->mean / (double)NS_PER_SECOND, VALUE_WIDTH, 9);
    text_add(out, " seconds time elapsed\n\n");
    if (sheet->has_cpu_times) {
        layout_add_seconds(out, sheet->user_time, 8);
        text_add(out, " seconds user\n");
        layout_add_seconds(out, sheet->system_time, 8);
        text_add(out, " seconds sys\n\n\n");
    }
}

const struct stat_layout text_layout = {add_heading, add_row, add_footer, add_metric_row};

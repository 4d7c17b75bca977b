#include "stat/layout.h"

#include <math.h>

static void add_field(struct text *out, const struct sheet *sheet, const char *value)
{
    text_add_name(out, value);
    text_add(out, sheet->style->separator);
}

static void add_place(struct text *out, const struct sheet *sheet, const struct row *row)
{
    const struct stat_style *style = sheet->style;

    if (sheet->is_interval) {
        layout_add_seconds(out, sheet->time, 6);
        text_add(out, style->separator);
    } else if (sheet->intervals && !style->no_summary_label) {
        add_field(out, sheet, "         summary");
    }
    if (style->split != SPLIT_NONE)
        add_field(out, sheet, row->core ?: row->bucket->label);
    if (split_needs_topology(style->split))
        text_printf(out, "%u%s", row->cpu_count, style->separator);
}

static void add_value(struct text *out, const struct sheet *sheet, const struct figure *figure)
{
    if (figure->unit && !isnan(figure->value))
        text_add_fixed(out, figure->value, 0, figure->decimals);
    text_add(out, sheet->style->separator);
}

static void add_figure(struct text *out, const struct sheet *sheet, const struct figure *figure)
{
    add_value(out, sheet, figure);
    text_add_name(out, figure->unit ? figure->unit + strspn(figure->unit, " ") : "");
    if (figure->is_estimate)
        text_printf(out, "%sestimate", sheet->style->separator);
    text_add_char(out, '\n');
}

static void add_row(struct text *out, const struct sheet *sheet, const struct row *row)
{
    const char *separator = sheet->style->separator;

    add_place(out, sheet, row);
    if (row->absence)
        text_add(out, row->absence);
    else
        text_add_fixed(out, row->value, 0, row->decimals);
    text_add(out, separator);
    add_field(out, sheet, row->unit);
    add_field(out, sheet, row->name);
    if (row->cgroup)
        add_field(out, sheet, row->cgroup);
    if (sheet->shows_spread) {
        text_add_fixed(out, row->spread, 0, 2);
        add_field(out, sheet, "%");
    }
    text_add_unsigned(out, row->running, 0);
    text_add(out, separator);
    text_add_fixed(out, row->running_percent, 0, 2);
    text_add(out, separator);
    add_figure(out, sheet, &row->figures[0]);

    for (size_t i = 1; i < row->figure_count; i++) {
        add_place(out, sheet, row);
        for (int empty = 5 + !!row->cgroup + sheet->shows_spread; empty; empty--)
            text_add(out, separator);
        add_figure(out, sheet, &row->figures[i]);
    }
}

static void add_heading(struct text *out, const struct sheet *sheet)
{
    enum split split = sheet->style->split;

    if (!sheet->style->metric_only || sheet->intervals)
        return;
    if (sheet->is_interval)
        add_field(out, sheet, "time");
    if (split != SPLIT_NONE)
        add_field(out, sheet, layout_place_name(split));
    if (split_needs_topology(split))
        add_field(out, sheet, "ctrs");
    if (sheet->has_cgroups)
        add_field(out, sheet, "cgroup");
    for (size_t i = 0; i < sheet->column_count; i++)
        add_field(out, sheet, sheet->columns[i]);
    text_add_char(out, '\n');
}

static void add_metric_row(struct text *out, const struct sheet *sheet, const struct row *row)
{
    bool has_estimate = false;

    add_place(out, sheet, row);
    if (row->cgroup)
        add_field(out, sheet, row->cgroup);
    for (size_t i = 0; i < row->figure_count; i++) {
        add_value(out, sheet, &row->figures[i]);
        has_estimate |= row->figures[i].is_estimate;
    }
    text_add(out, has_estimate ? "estimate\n" : "\n");
}

const struct stat_layout csv_layout = {add_heading, add_row, .metric_row = add_metric_row};

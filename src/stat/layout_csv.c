#include "stat/layout.h"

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
        add_field(out, sheet, row->bucket->label);
    if (split_needs_topology(style->split))
        text_printf(out, "%u%s", row->cpu_count, style->separator);
}

static void add_figure(struct text *out, const struct sheet *sheet, const struct figure *figure)
{
    if (figure->unit)
        text_add_fixed(out, figure->value, 0, figure->decimals);
    text_printf(out, "%s%s\n", sheet->style->separator, figure->unit ?: "");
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

    if (row->figures[1].unit) {
        add_place(out, sheet, row);
        for (int empty = 5 + !!row->cgroup + sheet->shows_spread; empty; empty--)
            text_add(out, separator);
        add_figure(out, sheet, &row->figures[1]);
    }
}

const struct stat_layout csv_layout = {.row = add_row};

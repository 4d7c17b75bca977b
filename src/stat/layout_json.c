#include "stat/layout.h"

#include <math.h>

enum {
    DECIMALS = 6
};

static void add_quoted(struct text *out, const char *string)
{
    text_add_char(out, '"');
    size_t start = out->size;
    text_add_name(out, string);
    text_escape_for_json(out, start);
    text_add_char(out, '"');
}

static void add_string(struct text *out, const char *key, const char *value)
{
    text_printf(out, "\"%s\" : ", key);
    add_quoted(out, value);
    text_add(out, ", ");
}

static void add_number(struct text *out, const char *key, double value, unsigned decimals)
{
    text_printf(out, "\"%s\" : ", key);
    text_add_fixed(out, value, 0, decimals);
    text_add(out, ", ");
}

static void begin_object(struct text *out, const struct sheet *sheet, const struct row *row)
{
    enum split split = sheet->style->split;

    text_add_char(out, '{');
    if (sheet->is_interval) {
        text_add(out, "\"interval\" : ");
        layout_add_seconds(out, sheet->time, 0);
        text_add(out, ", ");
    }
    if (row->core)
        add_string(out, "core", row->core);
    else if (split == SPLIT_CPU)
        text_printf(out, "\"cpu\" : \"%d\", ", row->bucket->cpu);
    else if (split != SPLIT_NONE)
        add_string(out, split == SPLIT_THREAD ? "thread" : layout_place_name(split),
                   row->bucket->label);
    if (split_needs_topology(split))
        add_number(out, "aggregate-number", row->cpu_count, 0);
}

/* Every member has ended with a comma. */
static void end_object(struct text *out, bool is_estimate)
{
    if (is_estimate)
        text_add(out, "\"metric-estimate\" : true, ");
    out->size -= MIN(out->size, strlen(", "));
    text_add(out, "}\n");
}

static void add_figure(struct text *out, const struct figure *figure)
{
    if (isfinite(figure->value))
        add_number(out, "metric-value", figure->value, DECIMALS);
    else
        add_string(out, "metric-value", "nan");
    add_string(out, "metric-unit", figure->unit ?: "");
    if (figure->rating)
        add_string(out, "metric-threshold", figure->rating == RATING_BAD ? "bad" : "good");
    end_object(out, figure->is_estimate);
}

static void add_row(struct text *out, const struct sheet *sheet, const struct row *row)
{
    begin_object(out, sheet, row);
    text_add(out, "\"counter-value\" : \"");
    if (row->absence)
        text_add(out, row->absence);
    else
        text_add_fixed(out, row->value, 0, DECIMALS);
    text_add(out, "\", ");
    add_string(out, "unit", row->unit);
    add_string(out, "event", row->name);
    if (row->cgroup)
        add_string(out, "cgroup", row->cgroup);
    if (sheet->shows_spread)
        add_number(out, "variance", row->spread, 2);
    add_number(out, "event-runtime", (double)row->running, 0);
    add_number(out, "pcnt-running", row->running_percent, 2);
    add_figure(out, &row->figures[0]);

    for (size_t i = 1; i < row->figure_count; i++) {
        begin_object(out, sheet, row);
        add_figure(out, &row->figures[i]);
    }
}

static void add_metric_row(struct text *out, const struct sheet *sheet, const struct row *row)
{
    bool has_estimate = false;

    begin_object(out, sheet, row);
    if (row->cgroup)
        add_string(out, "cgroup", row->cgroup);
    for (size_t i = 0; i < row->figure_count; i++) {
        const struct figure *figure = &row->figures[i];

        add_quoted(out, sheet->columns[i]);
        text_add(out, " : \"");
        if (isnan(figure->value))
            text_add(out, "none");
        else
            text_add_fixed(out, figure->value, 0, figure->decimals);
        text_add(out, "\", ");
        has_estimate |= figure->is_estimate;
    }
    end_object(out, has_estimate);
}

const struct stat_layout json_layout = {.row = add_row, .metric_row = add_metric_row};

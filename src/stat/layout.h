/* The ways to write counts: for people, as CSV and as JSON. All are perf's. */
#pragma once

#include "base/text.h"
#include "stat/totals.h"

enum figure_rating {
    RATING_NONE,
    RATING_GOOD,
    RATING_BAD, /* past its threshold */
};

struct figure {
    const char *unit; /* NULL if there is no figure */
    double value;     /* a metric's may be NaN */
    unsigned decimals;
    const char *sign; /* what the text layout puts right after the value, such as "%" */
    bool is_metric;
    bool is_estimate; /* its events were counted at different times */
    enum figure_rating rating;
};

MUST_CHECK int figures_plan(struct counts *counts, size_t event);

/* Returns how many there are, at least an empty one. `elapsed` is in nanoseconds. */
size_t figures_derive(struct stat_event *event, const struct bucket *bucket,
                      const struct count_cell *cell, double elapsed, struct figure figures[2]);

struct stat_style {
    enum split split;
    const char *separator; /* asks for CSV */
    bool json;
    bool groups_digits;
    bool lists_runs;
    bool clears_screen; /* before each interval */
    bool no_summary_label;
    bool no_scale;
    bool no_merge;
    bool hybrid_merge;
    bool shows_siblings; /* an event with the term percore gets a line for each CPU */
    bool metric_only;
    bool has_colors;
};

/* What all rows of one printing share. */
struct sheet {
    const struct stat_style *style;
    const char *subject; /* as in "'ls'" or "system wide" */
    const struct series *elapsed;
    unsigned unit_width;
    bool has_cgroups;
    const char *const *columns; /* the titles of --metric-only */
    size_t column_count;

    bool is_interval;
    uint64_t time;      /* at which the interval ended */
    uint64_t intervals; /* how many were printed before */
    bool shows_spread;
    const uint64_t *run_times; /* one for each run, if the style lists them */

    bool has_cpu_times;
    uint64_t user_time;
    uint64_t system_time;
};

struct row {
    const struct bucket *bucket;
    const char *core; /* takes the place of the CPU for an event with the term percore, or NULL */
    unsigned cpu_count;
    const char *absence; /* "<not counted>", "<not supported>", or NULL if there is a value */
    double value;
    unsigned decimals;
    const char *unit;
    const char *name;
    const char *cgroup; /* NULL if no event has one */
    double spread;
    uint64_t running;
    bool is_partial; /* it ran for only part of the time */
    double running_percent;
    const struct figure *figures; /* one for each column, or else at least one */
    size_t figure_count;
};

/* `heading` and `footer` may be NULL. With --metric-only, `metric_row` takes the place of `row`. */
struct stat_layout {
    void (*heading)(struct text *out, const struct sheet *sheet);
    void (*row)(struct text *out, const struct sheet *sheet, const struct row *row);
    void (*footer)(struct text *out, const struct sheet *sheet);
    void (*metric_row)(struct text *out, const struct sheet *sheet, const struct row *row);
};

extern const struct stat_layout text_layout, csv_layout, json_layout;

/* What a heading calls the places of a split, as in "core". */
const char *layout_place_name(enum split split);

/* Nanoseconds as seconds with nine decimals, with `width` columns before the point. */
void layout_add_seconds(struct text *out, uint64_t time, unsigned width);

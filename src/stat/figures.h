/* What follows from the counts: instructions per cycle, GHz, miss rates, events a second. */
#pragma once

#include "stat/totals.h"

#define NO_EVENT SIZE_MAX

struct figure {
    const char *unit; /* NULL if there is no figure */
    double value;
    unsigned decimals;
    const char *sign; /* what the text layout puts right after the value, such as "%" */
};

/* The events that one event's figures are made from. Each is an index, or NO_EVENT. */
struct figure_plan {
    const struct ratio *ratio; /* or NULL */
    size_t divisor;
    size_t clock;
    size_t stalls[2]; /* for instructions */
};

struct figure_plan figures_plan(const struct counts *counts, size_t event);

/* `elapsed` is in nanoseconds. The second figure goes on a line of its own. */
void figures_derive(const struct counts *counts, size_t event, const struct figure_plan *plan,
                    const struct bucket *bucket, double elapsed, struct figure figures[2]);

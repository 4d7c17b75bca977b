/* The entries of one event in two recordings, joined into rows. */
#pragma once

#include "base/percent.h"
#include "profile/pairing.h"
#include "views/diff/side.h"
#include "views/report/draw.h"

enum age {
    OLD,
    NEW,
    AGE_COUNT,
};

struct diff_row {
    struct sampled amounts[AGE_COUNT];
    double value;    /* what the method makes of them */
    double ranks[3]; /* the greatest comes first, and each settles the ties of the one before */

    /* The entry that stands for it: of the old ones if it has any, that of the lowest address. */
    const struct entry *entry;
    const struct layout *layout;

    char cells[]; /* a string for each key, ready to print; empty in place of an address */
};

struct compared_event {
    const struct diff_side *side;
    const struct section *section; /* NULL if the recording lacks the event */
    struct sampled chosen;         /* all the samples that the selection kept */
    uint64_t whole_period;         /* what shares are of */
};

struct comparison {
    const struct diff_options *options;
    struct compared_event events[AGE_COUNT];
    struct column_list keys; /* those that the event has */
    const char *titles[COLUMN_LIMIT];
    VEC(struct diff_row *) rows; /* in the order to show them */
    struct intern_table rows_by_cells;
    struct pairing *functions;
    struct pairing *commands;
};

/* The caller sets `options`, and the side and the section of each event. */
MUST_CHECK int comparison_fill(struct comparison *comparison);
void comparison_release(struct comparison *comparison);

/* Whether it is to give perf's table. */
static inline bool comparison_is_perfs(const struct comparison *comparison)
{
    return comparison->options->method.compute != COMPUTE_CHANGE;
}

static inline double comparison_share(const struct comparison *comparison,
                                      const struct diff_row *row, enum age age)
{
    return percent_of(row->amounts[age].period, comparison->events[age].whole_period);
}

static inline bool comparison_is_noise(const struct comparison *comparison,
                                       const struct sampled amounts[AGE_COUNT])
{
    return change_is_noise(amounts[OLD], amounts[NEW], comparison->events[OLD].chosen,
                           comparison->events[NEW].chosen);
}

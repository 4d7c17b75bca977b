/* Turns counts into rows, in perf's order, and hands them to a layout. */
#pragma once

#include "base/file.h"
#include "stat/layout.h"
#include "stat/metrics/metrics.h"

/*
 * Set `sink`, `metrics`, `sheet.style` and `sheet.subject`, and zero the rest. The events must be
 * the same in every call.
 */
struct printer {
    const struct sink *sink; /* NULL prints nothing */
    struct metrics *metrics;
    struct sheet sheet;
    bool hides_idle_threads;
    bool has_starved_event; /* a row had no count, though its event had time to run */
    bool has_estimate;

    struct totals totals; /* the caller reads in its topology, if the split needs one */
    VEC(uint64_t) run_times;
    const struct stat_layout *layout; /* NULL until the first counts come */
    struct totals whole;              /* of all runs and places, for --topdown */
    VEC(struct figure) figures;       /* of the current row */
    struct text out;
};

/* Prints what has been counted since the previous interval. `time` counts from the start. */
MUST_CHECK int printer_print_interval(struct printer *printer, struct counts *counts,
                                      uint64_t time);

MUST_CHECK int printer_add_run(struct printer *printer, struct counts *counts, uint64_t elapsed);

/* Prints the mean of the runs that were added, and forgets them. */
MUST_CHECK int printer_print_runs(struct printer *printer, const struct counts *counts);

/* For printer_conclude(). Call it at the end of each run, also if intervals are printed. */
MUST_CHECK int printer_end_run(struct printer *printer, struct counts *counts, uint64_t elapsed);

/* Ends text with what the metrics mean. `target` is what to record next, as in "-p 12". */
MUST_CHECK int printer_conclude(struct printer *printer, const struct counts *counts,
                                const char *target);

/* Prints a line that readers of CSV or JSON can tell from a count. It is lost if that fails. */
void printer_warn(const struct printer *printer, const char *message);

void printer_release(struct printer *printer);

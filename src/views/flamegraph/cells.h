/* Samples, summed as finely as the page can tell them apart. */
#pragma once

#include "base/vec.h"

/* The samples of one stack, thread and slice of time. */
struct flame_cell {
    uint32_t stack; /* among those of the source's sums, or of a graph */
    uint32_t thread;
    uint64_t period;
    uint64_t samples : 56;
    uint64_t slice : 8; /* counted from 1 in each recording; 0 for samples without a time */
};

typedef VEC(struct flame_cell) flame_cells;

/* Sorts them by stack, thread and slice, and sums those that agree in all. There is at least one.
 */
MUST_CHECK int flame_cells_sort(flame_cells *list, size_t stack_count, size_t thread_count);

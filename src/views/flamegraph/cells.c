#include "views/flamegraph/cells.h"

#include "profile/stack_times.h"

static uint32_t slice_of(const struct flame_cell *cell)
{
    return cell->slice;
}

static uint32_t thread_of(const struct flame_cell *cell)
{
    return cell->thread;
}

static uint32_t stack_of(const struct flame_cell *cell)
{
    return cell->stack;
}

/* A stable counting sort, by a key below `limit`. */
static int sort_cells_by(const struct flame_cell *from, struct flame_cell *to, size_t count,
                         uint32_t (*key_of)(const struct flame_cell *), size_t limit)
{
    AUTO_FREE size_t *starts = TRY_MEMORY(mem_zeroed(limit + 1, sizeof(*starts)));

    for (size_t i = 0; i < count; i++)
        starts[key_of(&from[i]) + 1]++;
    for (size_t key = 1; key < limit; key++)
        starts[key] += starts[key - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[key_of(&from[i])]++] = from[i];
    return 0;
}

int flame_cells_sort(flame_cells *list, size_t stack_count, size_t thread_count)
{
    size_t count = list->count;
    struct flame_cell *cells = list->items;
    AUTO_FREE struct flame_cell *sorted = TRY_MEMORY(mem_zeroed(count, sizeof(*sorted)));

    TRY(sort_cells_by(cells, sorted, count, slice_of, MOST_SLICES + 1));
    TRY(sort_cells_by(sorted, cells, count, thread_of, thread_count));
    TRY(sort_cells_by(cells, sorted, count, stack_of, stack_count));

    struct flame_cell *last = cells;
    *last = sorted[0];
    for (const struct flame_cell *cell = sorted + 1; cell < sorted + count; cell++) {
        if (cell->stack != last->stack || cell->thread != last->thread ||
            cell->slice != last->slice) {
            *++last = *cell;
        } else {
            last->samples += cell->samples;
            last->period += cell->period;
        }
    }
    list->count = (size_t)(last - cells) + 1;
    return 0;
}

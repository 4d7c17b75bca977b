#include "views/report/order.h"

#include "base/pool.h"

enum {
    FIRST_RUN_SIZE = 1024,
    PREFETCH_DISTANCE = 32,
};

struct ordering {
    const struct layout *layout;
    size_t event_count;
};

/* Among equals, callers come before the functions that they call. */
static int compare_with_children(const struct report_options *options, const struct entry *a,
                                 const struct entry *b)
{
    const struct entry_task *x = a->key.task;
    const struct entry_task *y = b->key.task;

    if (!options->children)
        return 0;
    int order = COMPARE(b->sums->with_children, a->sums->with_children);
    if (order || options->graph.shape == GRAPH_NONE)
        return order;

    /* Depths say nothing across threads. */
    if (x->comm != y->comm)
        return strcmp(x->comm, y->comm);
    if (x->tid != y->tid)
        return COMPARE(x->tid, y->tid);
    order = COMPARE(a->graph_depth, b->graph_depth);
    return options->graph.order == ORDER_CALLER ? -order : order;
}

static int compare_column(const struct ordering *ordering, const struct column *column,
                          const struct entry *a, const struct entry *b)
{
    if (column == children_column)
        return compare_with_children(ordering->layout->options, a, b);
    if (column->compare)
        return column->compare(&a->key, &b->key);
    if (column->describe)
        return label_compare(layout_label(ordering->layout, column, a),
                             layout_label(ordering->layout, column, b));

    int order = 0;
    for (size_t i = 0; column->number && !order && i < ordering->event_count; i++) {
        uint64_t x = column->number(&a->sums[i]);
        uint64_t y = column->number(&b->sums[i]);
        order = COMPARE(y, x);
    }
    return order;
}

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct column_list *columns = &ordering->layout->order;
    const struct entry *a = *(struct entry *const *)left;
    const struct entry *b = *(struct entry *const *)right;

    for (size_t i = 0; i < columns->count; i++) {
        int order = compare_column(ordering, columns->items[i], a, b);
        if (order)
            return order;
    }
    return compare_hidden_details(&a->key, &b->key);
}

struct sorting {
    struct ordering ordering;
    struct entry **from;
    struct entry **to;
    size_t count;
    size_t run_size;
};

/* A run is short enough for its entries to stay in the cache. */
static int sort_run(void *context, size_t index, unsigned worker)
{
    struct sorting *sorting = context;
    size_t start = index * sorting->run_size;

    (void)worker;
    qsort_r(sorting->from + start, MIN(sorting->run_size, sorting->count - start),
            sizeof(*sorting->from), compare_entries, &sorting->ordering);
    return 0;
}

static void prefetch_ahead(struct entry *const *next, struct entry *const *end)
{
    if (end - next <= PREFETCH_DISTANCE)
        return;
    prefetch_range(next[PREFETCH_DISTANCE], sizeof(**next));
    prefetch(next[PREFETCH_DISTANCE / 2]->sums);
    prefetch_range(next[PREFETCH_DISTANCE / 2]->key.site, sizeof(struct site));
}

static int merge_runs(void *context, size_t index, unsigned worker)
{
    struct sorting *sorting = context;
    size_t start = 2 * index * sorting->run_size;
    struct entry **middle = sorting->from + MIN(start + sorting->run_size, sorting->count);
    struct entry **end = sorting->from + MIN(start + 2 * sorting->run_size, sorting->count);
    struct entry **left = sorting->from + start;
    struct entry **right = middle;

    (void)worker;
    for (struct entry **to = sorting->to + start; left < middle || right < end; to++) {
        bool takes_left = right == end ||
                          (left < middle && compare_entries(left, right, &sorting->ordering) <= 0);
        *to = takes_left ? *left++ : *right++;
        prefetch_ahead(takes_left ? left : right, takes_left ? middle : end);
    }
    return 0;
}

static size_t runs_of(size_t count, size_t run_size)
{
    return (count + run_size - 1) / run_size;
}

int order_entries(const struct layout *layout, struct section *section, unsigned workers)
{
    size_t count = section->entries.count;
    if (count == 0)
        return 0;

    AUTO_FREE struct entry **spare = mem_zeroed(count, sizeof(*spare));
    if (!spare)
        return -ENOMEM;

    struct sorting sorting = {
        {layout, section->events.count}, section->entries.items, spare, count, FIRST_RUN_SIZE};
    TRY(parallel_for(workers, runs_of(count, sorting.run_size), sort_run, &sorting));
    for (; sorting.run_size < count; sorting.run_size *= 2) {
        struct entry **merged = sorting.to;
        TRY(parallel_for(workers, runs_of(count, 2 * sorting.run_size), merge_runs, &sorting));
        sorting.to = sorting.from;
        sorting.from = merged;
    }
    if (sorting.from == spare)
        memcpy(section->entries.items, spare, count * sizeof(*spare));
    return 0;
}

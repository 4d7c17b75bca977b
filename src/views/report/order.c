/* Sorts a section's entries by a layout's keys. */
#include "views/report/layout.h"

#include "base/pool.h"
#include "views/report/tie_keys.h"

enum {
    FIRST_RUN_SIZE = 1024, /* a power of 4, so that a run ends up where it started */
    PREFETCH_DISTANCE = 32,
};

/* An entry with what decides most comparisons, so that those follow few pointers. */
struct ranked_entry {
    uint64_t amount; /* of the first column, if that is a number */
    union {
        const char *text; /* of the second, if only its text orders it; otherwise NULL */
        uint64_t tie_key; /* in place of that, if the sorting has such keys */
    };
    struct entry *entry;
};

struct sorting {
    const struct layout *layout;
    size_t event_count;
    size_t member; /* the event that counts first */
    struct entry **entries;
    struct ranked_entry *from;
    struct ranked_entry *to;
    size_t count;
    size_t run_size;
    const struct tie_keys *ties; /* may be NULL */
};

static int compare_numbers(const struct column *column, size_t member, const struct entry *a,
                           const struct entry *b)
{
    return COMPARE(column_number(column, &b->sums[member]),
                   column_number(column, &a->sums[member]));
}

/* Among equals, callers come before the functions that they call. */
static int compare_with_children(const struct sorting *sorting, const struct column *column,
                                 const struct entry *a, const struct entry *b)
{
    const struct report_options *options = sorting->layout->options;
    const struct entry_task *x = a->key.task;
    const struct entry_task *y = b->key.task;

    if (!options->children)
        return 0;
    int order = compare_numbers(column, sorting->member, a, b);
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

int order_by_key(const struct layout *layout, const struct column *column, const struct entry *a,
                 const struct entry *b)
{
    if (column->describe)
        return label_compare(layout_label(layout, column, a), layout_label(layout, column, b));
    return column->compare ? column->compare(&a->key, &b->key) : 0;
}

static int compare_column(const struct sorting *sorting, const struct column *column,
                          const struct entry *a, const struct entry *b)
{
    if (column->has_children)
        return compare_with_children(sorting, column, a, b);
    if (!column->is_number)
        return order_by_key(sorting->layout, column, a, b);

    int order = compare_numbers(column, sorting->member, a, b);
    for (size_t i = 0; !order && i < sorting->event_count; i++)
        order = compare_numbers(column, i, a, b);
    return order;
}

/* Whether entries with equal amounts in the first column are equal by it. */
static bool leaves_ties_to_keys(const struct sorting *sorting)
{
    const struct column_list *columns = &sorting->layout->order;

    return columns->items[0]->is_number && !columns->items[0]->has_children &&
           sorting->event_count == 1 && columns->count > 1;
}

static struct ranked_entry rank(const struct sorting *sorting, struct entry *entry)
{
    const struct layout *layout = sorting->layout;
    const struct column *const *columns = layout->order.items;
    struct ranked_entry ranked = {.entry = entry};

    if (!columns[0]->is_number || (columns[0]->has_children && !layout->options->children))
        return ranked;
    ranked.amount = column_number(columns[0], &entry->sums[sorting->member]);
    if (sorting->ties) {
        ranked.tie_key = tie_key_of(sorting->ties, entry);
    } else if (leaves_ties_to_keys(sorting) && columns[1]->describe) {
        const struct label *label = layout_label(layout, columns[1], entry);
        ranked.text = label->rank || label->is_missing ? NULL : label->text;
    }
    return ranked;
}

static int compare_in_full(const struct sorting *sorting, const struct entry *a,
                           const struct entry *b)
{
    const struct column_list *columns = &sorting->layout->order;

    for (size_t i = 0; i < columns->count; i++) {
        int order = compare_column(sorting, columns->items[i], a, b);
        if (order)
            return order;
    }
    return compare_hidden_details(&a->key, &b->key);
}

static ALWAYS_INLINE bool goes_first(const struct sorting *sorting, const struct ranked_entry *a,
                                     const struct ranked_entry *b)
{
    /* Either way is as likely, so this takes no branch. */
    if (sorting->ties && LIKELY((a->amount ^ b->amount) | (a->tie_key ^ b->tie_key)))
        return (a->amount > b->amount) | ((a->amount == b->amount) & (a->tie_key < b->tie_key));
    if (a->amount != b->amount)
        return a->amount > b->amount;

    int order = !sorting->ties && a->text && b->text ? strcmp(a->text, b->text) : 0;
    return (order ?: compare_in_full(sorting, a->entry, b->entry)) <= 0;
}

void prefetch_entries(const struct layout *layout, struct entry *const *entries, size_t count)
{
    size_t task_size =
        sizeof(struct entry_task) + sizeof(struct label) + layout->labelled.count * sizeof(void *);

    for (size_t i = 0; i < count; i++)
        prefetch_range(entries[i], sizeof(**entries));
    for (size_t i = 0; i < count; i++) {
        prefetch(entries[i]->sums);
        prefetch_range(entries[i]->key.site, sizeof(struct site));
        prefetch_range(entries[i]->key.task, task_size);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < layout->labelled.count; j++)
            prefetch_range(entries[i]->key.task->labels[j], sizeof(struct label));
}

static void prefetch_ahead(const struct ranked_entry *next, const struct ranked_entry *end)
{
    if (end - next <= PREFETCH_DISTANCE)
        return;
    if (next->text) {
        prefetch_range(next[PREFETCH_DISTANCE].text, 2 * CACHE_LINE_SIZE);
    } else {
        prefetch_range(next[PREFETCH_DISTANCE].entry, sizeof(struct entry));
        prefetch(next[PREFETCH_DISTANCE / 2].entry->sums);
        prefetch_range(next[PREFETCH_DISTANCE / 2].entry->key.site, sizeof(struct site));
    }
}

/* Merges the pair of runs at `start`. */
static void merge(const struct sorting *sorting, size_t start)
{
    const struct ranked_entry *left = sorting->from + start;
    const struct ranked_entry *middle =
        sorting->from + MIN(start + sorting->run_size, sorting->count);
    const struct ranked_entry *end =
        sorting->from + MIN(start + 2 * sorting->run_size, sorting->count);
    const struct ranked_entry *right = middle;
    struct ranked_entry *to = sorting->to + start;

    while (left < middle && right < end) {
        bool takes_left = goes_first(sorting, left, right);

        *to++ = *(takes_left ? left : right);
        left += takes_left;
        right += !takes_left;
        if (sorting->run_size >= FIRST_RUN_SIZE && !sorting->ties)
            prefetch_ahead(takes_left ? left : right, takes_left ? middle : end);
    }
    while (left < middle)
        *to++ = *left++;
    while (right < end)
        *to++ = *right++;
}

static void double_runs(struct sorting *sorting)
{
    struct ranked_entry *merged = sorting->to;

    sorting->to = sorting->from;
    sorting->from = merged;
    sorting->run_size *= 2;
}

/* A run is short enough for its entries to stay in the cache. */
static int sort_run(void *context, size_t index, unsigned worker)
{
    struct sorting own = *(const struct sorting *)context;
    size_t start = index * FIRST_RUN_SIZE;
    size_t end = MIN(start + FIRST_RUN_SIZE, own.count);

    (void)worker;
    for (size_t i = start; i < end; i++) {
        if (own.ties && i % GROUP_SIZE == 0)
            prefetch_entries(own.layout, own.entries + i, MIN(end - i, GROUP_SIZE));
        own.from[i] = rank(&own, own.entries[i]);
    }
    for (own.run_size = 1; own.run_size < FIRST_RUN_SIZE; double_runs(&own))
        for (size_t pair = start; pair < end; pair += 2 * own.run_size)
            merge(&own, pair);
    return 0;
}

static int merge_runs(void *context, size_t index, unsigned worker)
{
    const struct sorting *sorting = context;

    (void)worker;
    merge(sorting, 2 * index * sorting->run_size);
    return 0;
}

static size_t runs_of(size_t count, size_t run_size)
{
    return (count + run_size - 1) / run_size;
}

int order_entries(const struct layout *layout, struct section *section,
                  const struct labeler *labeler, unsigned workers)
{
    size_t count = section->entries.count;
    if (count == 0)
        return 0;

    AUTO_FREE struct ranked_entry *room = TRY_MEMORY(mem_zeroed(2 * count, sizeof(*room)));

    uint64_t member = layout->options->sorting_member;
    struct sorting sorting = {layout,
                              section->events.count,
                              member < section->events.count ? member : 0,
                              section->entries.items,
                              room,
                              room + count,
                              count,
                              FIRST_RUN_SIZE};
    CLEANUP(tie_keys_release) struct tie_keys ties = {0};
    if (labeler && count > FIRST_RUN_SIZE && layout->labelled.count > 1 &&
        leaves_ties_to_keys(&sorting)) {
        TRY(tie_keys_make(&ties, labeler));
        sorting.ties = &ties;
    }
    TRY(parallel_for(workers, runs_of(count, FIRST_RUN_SIZE), sort_run, &sorting));
    for (; sorting.run_size < count; double_runs(&sorting))
        TRY(parallel_for(workers, runs_of(count, 2 * sorting.run_size), merge_runs, &sorting));
    for (size_t i = 0; i < count; i++)
        sorting.entries[i] = sorting.from[i].entry;
    return 0;
}

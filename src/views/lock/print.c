/* The tables of `lock contention` and `lock report`, in perf's layout. */
#include "views/lock/lock.h"

#include <inttypes.h>

enum {
    NAME_WIDTH = 20,
    COUNT_WIDTH = 10,
    TIME_WIDTH = 12,
    SHOWN_STACKS = 3,
    IN_CONTENTION = 1,
};

/* In the order of enum lock_figure, like the next. */
static const struct figure_key fields[] = {{"acquired", .not_in = IN_CONTENTION},
                                           {"contended"},
                                           {"avg_wait"},
                                           {"wait_total"},
                                           {"wait_max"},
                                           {"wait_min"},
                                           {0}};
static const char *const titles[] = {"acquired",   "contended", "avg wait",
                                     "total wait", "max wait",  "min wait"};

int lock_columns_parse(const struct lock_options *options, struct figure_order *columns)
{
    unsigned table = options->is_report ? 0 : IN_CONTENTION;

    TRY(figure_order_add(columns, fields, table, options->fields));
    return figure_order_add(columns, fields, table, options->key);
}

/* perf divides in single precision, which can change the last digit. */
static void add_time(uint64_t time, unsigned width, struct text *out)
{
    static const struct {
        float size;
        const char *name;
    } units[] = {{3600e9F, " h "}, {60e9F, " m "}, {1e9F, " s "},
                 {1e6F, " ms"},    {1e3F, " us"},  {1, " ns"}};
    size_t unit = 0;

    while (unit + 1 < COUNT_OF(units) && (float)time < units[unit].size)
        unit++;
    text_add_fixed(out, (float)time / units[unit].size, width - 3, units[unit].size > 1 ? 2 : 0);
    text_add(out, units[unit].name);
}

/* Without a row, the titles. */
static void add_figures(const struct figure_order *columns, const struct lock_row *row,
                        const char *separator, struct text *out)
{
    for (size_t i = 0; i < columns->count; i++) {
        enum lock_figure figure = columns->keys[i];
        unsigned width = separator ? 0 : figure < LOCK_AVERAGE ? COUNT_WIDTH : TIME_WIDTH;

        if (!row)
            text_printf(out, "%*s", width, titles[figure]);
        else if (width == TIME_WIDTH)
            add_time(row->figures[figure], width, out);
        else
            text_add_unsigned(out, row->figures[figure], width);
        text_add(out, separator ?: "");
        text_add_char(out, ' ');
    }
}

static void add_place(const char *name, uint64_t offset, struct text *out)
{
    text_add_name(out, name);
    if (offset)
        text_printf(out, "+%#" PRIx64, offset);
}

static int add_frame(const struct frame *frame, struct text *out)
{
    const struct location_key *key = &frame->location->key;
    const struct symbol *symbol;

    TRY(location_symbol(frame->location, &symbol));
    if (symbol)
        add_place(symbol->name, key->offset - symbol->start, out);
    else if (!location_is_unmapped(frame->location) && !location_is_in_kernel(frame->location))
        add_place(binary_spec(key->binary)->short_name, key->offset, out);
    return 0;
}

static void add_lock_name(const struct lock_row *row, struct text *out)
{
    bool has_offset = row->type >= LOCK_USER_MUTEX && !row->has_other_offsets;

    if (row->lock->name)
        add_place(row->lock->name, has_offset ? row->lock->offset : 0, out);
}

static int add_stack(const struct lock_site *site, const char *separator, struct text *out)
{
    for (size_t i = 0; i < site->depth; i++) {
        if (separator)
            text_printf(out, "%s %#" PRIx64 " ", i ? ":" : separator, site->frames[i].address);
        else
            text_printf(out, "\n\t\t\t%#" PRIx64 "  ", site->frames[i].address);
        TRY(add_frame(&site->frames[i], out));
    }
    return 0;
}

/* Those with the most time, whose shares it uses up. */
static int add_heaviest_stacks(struct lock_share *shares, const char *verb, struct text *out)
{
    for (int shown = 0; shares && shown < SHOWN_STACKS; shown++) {
        struct lock_share *most = shares;

        for (struct lock_share *share = shares; share; share = share->next)
            most = share->time >= most->time ? share : most;
        if (!most->time)
            break;
        text_add(out, "\n\t");
        add_time(most->time, TIME_WIDTH, out);
        text_printf(out, " %s", verb);
        TRY(add_stack(most->site, NULL, out));
        most->time = 0;
    }
    return 0;
}

static int add_contention_row(const struct lock_options *options, const struct lock_row *row,
                              struct text *out)
{
    const struct lock_type_names *type = &lock_types[row->type];
    const char *separator = options->separator, *gap = separator ?: "  ";
    int width = separator ? 0 : COUNT_WIDTH;

    text_add(out, separator ? "" : "  ");
    if (options->by_thread) {
        text_printf(out, "%*d%s ", width, row->thread->tid, gap);
        text_add_name(out, row->thread->comm);
    } else if (options->by_cgroup) {
        text_add_name(out, row->cgroup ?: "unknown");
    } else if (options->by_address) {
        text_printf(out, "%0*" PRIx64 "%s ", separator ? 0 : 16, row->lock->address, gap);
        add_lock_name(row, out);
        text_printf(out, separator ? "%s %s" : "%s(%s)", separator ?: " ",
                    type->of_lock ?: type->with_access);
    } else {
        text_printf(out, "%*s%s ", width, type->with_access, gap);
        if (row->site->caller < row->site->depth)
            TRY(add_frame(&row->site->frames[row->site->caller], out));
        else
            text_add(out, "Unknown");
        if (row->type >= LOCK_USER_MUTEX && row->lock->name) {
            text_add(out, " (");
            add_lock_name(row, out);
            text_add(out, ")");
        }
    }

    if (options->is_verbose && lock_rows_are_callers(options) &&
        (separator || row->type < LOCK_USER_MUTEX))
        return add_stack(row->site, separator, out);
    if (separator)
        return 0;
    TRY(add_heaviest_stacks(row->shares[0], "waited in", out));
    return add_heaviest_stacks(row->shares[1], "ended by", out);
}

/* perf cuts the kernel's names to the column. Those of programs stay whole. */
static int add_report_name(const struct lock_options *options, const struct lock_row *row,
                           struct text *out)
{
    AUTO_TEXT struct text name = {0};

    if (options->by_thread)
        text_add_name(&name, row->thread->comm);
    else if (row->type >= LOCK_USER_MUTEX && !row->lock->name)
        text_printf(&name, "%#" PRIx64, row->lock->address);
    else
        add_lock_name(row, &name);
    if (name.size >= NAME_WIDTH && row->type < LOCK_USER_MUTEX)
        text_printf(out, " %.16s... ", text_string(&name));
    else
        text_printf(out, "%*s ", NAME_WIDTH, text_string(&name));
    return text_status(&name);
}

static void add_heading(const struct lock_options *options, const struct figure_order *columns,
                        struct text *out)
{
    const char *separator = options->separator;
    const char *first = options->by_thread ? "pid" : options->by_address ? "address" : "type";
    const char *second = options->by_thread ? "comm" : options->by_address ? "symbol" : "caller";
    const char *third = options->by_address ? "type" : options->is_verbose ? "stacktrace" : NULL;

    if (options->is_report)
        text_printf(out, "%*s ", NAME_WIDTH, "Name");
    text_add(out, separator ? "# output: " : "");
    add_figures(columns, NULL, separator, out);
    if (options->by_cgroup)
        text_add(out, separator ? "cgroup" : "  cgroup");
    else if (separator)
        text_printf(out, "%s%s %s", first, separator, second);
    else if (!options->is_report)
        text_printf(out, "  %*s   %s", options->by_address ? 16 : COUNT_WIDTH, first, second);
    if (separator && third && !options->by_thread && !options->by_cgroup)
        text_printf(out, "%s %s", separator, third);
    text_add(out, separator ? "\n" : "\n\n");
}

struct sorted_lock_row {
    uint64_t value;
    const struct lock_row *row;
};

static int compare_rows(const void *left, const void *right)
{
    const struct sorted_lock_row *a = left, *b = right;
    return COMPARE(b->value, a->value) ?: COMPARE(a->row->rank, b->row->rank);
}

int lock_print(const struct lock_options *options, const struct figure_order *columns,
               const struct map *rows, struct text *out)
{
    AUTO_VEC VEC(struct sorted_lock_row) sorted = {0};

    map_each(slot, rows) {
        struct lock_row *row = (struct lock_row *)(uintptr_t)slot->value;

        /* For lockdep, which has no stacks, perf also divides by waits that did not end. */
        uint64_t count = row->site ? row->timed : row->figures[LOCK_CONTENDED];
        row->figures[LOCK_AVERAGE] = row->figures[LOCK_TOTAL] / MAX(count, 1);
        if (row->figures[LOCK_TOTAL] || (options->is_report && row->figures[LOCK_ACQUIRED]))
            TRY(vec_push(&sorted,
                         (struct sorted_lock_row){row->figures[columns->last_named], row}));
    }
    vec_sort(&sorted, compare_rows);
    sorted.count = MIN(sorted.count, MAX(options->entries, 1));

    if (!options->is_quiet)
        add_heading(options, columns, out);
    vec_each(each, &sorted) {
        if (options->is_report)
            TRY(add_report_name(options, each->row, out));
        add_figures(columns, each->row, options->separator, out);
        if (!options->is_report)
            TRY(add_contention_row(options, each->row, out));
        text_add_char(out, '\n');
    }
    return 0;
}

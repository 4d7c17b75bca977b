/*
 * The section that perf lacks. Each of its lines starts with '#', so programs that parse perf's
 * tables pass over it.
 */
#include "symbols/dwarf_types.h"
#include "views/c2c/tables.h"
#include "views/columns.h"

#include <inttypes.h>

enum {
    MOST_LISTED_THREADS = 8,
    NAME_WIDTH = 32,
};

/* What one thread did at one offset of a line, or in the member there. */
struct c2c_visit {
    uint32_t line; /* its index among those shown */
    uint32_t offset;
    int32_t tid;
    unsigned uses;
};

typedef VEC(struct c2c_visit) c2c_visit_list;

struct c2c_visits {
    const struct c2c_visit *first;
    const struct c2c_visit *end;
};

static int compare_visits(const void *left, const void *right)
{
    const struct c2c_visit *a = left;
    const struct c2c_visit *b = right;
    return COMPARE(a->line, b->line) ?: COMPARE(a->offset, b->offset) ?: COMPARE(a->tid, b->tid);
}

/* `numbers` has 1 + the index of each line that is wanted, by its number. */
static int add_visit(c2c_visit_list *visits, const struct map *numbers, const struct c2c_row *row,
                     const struct thread_label *thread, unsigned uses)
{
    uint64_t number = map_get(numbers, row->line->number);
    const struct c2c_visit visit = {(uint32_t)number - 1, (uint32_t)c2c_row_offset(row),
                                    thread->tid, uses};

    return number && uses ? vec_push(visits, visit) : 0;
}

static void merge_visits(c2c_visit_list *visits)
{
    size_t count = 0;

    vec_sort(visits, compare_visits);
    vec_each(visit, visits) {
        if (count && compare_visits(visit, &visits->items[count - 1]) == 0)
            visits->items[count - 1].uses |= visit->uses;
        else
            visits->items[count++] = *visit;
    }
    visits->count = count;
}

/* Adds nothing where DWARF does not tell. */
static int add_name(struct text *text, const struct c2c_report *report,
                    const struct c2c_visit *visit)
{
    const struct c2c_line *line = report->shown.items[visit->line];
    struct data_place place = {0};

    if (line->linked->binary && !line->is_relinked)
        TRY(binary_find_variable(line->linked->binary, line->linked->address + visit->offset,
                                 &place));
    if (place.type)
        text_add_data_path(text, &place);
    return text_status(text);
}

/* Moves all visits of a member to the first offset at which it had one. They are in order. */
static int join_members(const struct c2c_report *report, c2c_visit_list *visits)
{
    AUTO_TEXT struct text name = {0};
    AUTO_TEXT struct text previous = {0};

    vec_each(visit, visits) {
        name.size = 0;
        TRY(add_name(&name, report, visit));
        if (name.size && name.size == previous.size && visit[-1].line == visit->line &&
            memcmp(name.bytes, previous.bytes, name.size) == 0)
            visit->offset = visit[-1].offset;
        previous.size = 0;
        text_add_bytes(&previous, name.bytes, name.size);
    }
    return text_status(&previous);
}

/* Of the lines that had a snoop, in order, and each once. */
static int list_visits(const struct c2c_report *report, c2c_visit_list *visits)
{
    const struct c2c_lines *lines = &report->lines;
    CLEANUP(map_release) struct map numbers = {0};

    for (size_t i = 0; i < report->shown.count; i++) {
        const struct c2c_line *line = report->shown.items[i];
        if (!figure_of(line->counts, lines->snoops))
            continue;
        TRY(map_put(&numbers, line->number, i + 1));
        for (const struct c2c_row *row = line->first_row; row; row = row->next)
            TRY(add_visit(visits, &numbers, row, row->thread, row->uses));
    }
    map_each(slot, &lines->earlier_uses) {
        const struct c2c_earlier_use *use = (const void *)(uintptr_t)slot->value;
        TRY(add_visit(visits, &numbers, use->row, use->thread, use->uses));
    }
    merge_visits(visits);
    TRY(join_members(report, visits));
    merge_visits(visits);
    return 0;
}

/* Takes the first visit, and those that follow it in the same line, or at the same offset too. */
static struct c2c_visits take_visits(struct c2c_visits *rest, bool of_one_offset)
{
    const struct c2c_visit *first = rest->first;

    while (rest->first < rest->end && rest->first->line == first->line &&
           (!of_one_offset || rest->first->offset == first->offset))
        rest->first++;
    return (struct c2c_visits){first, rest->first};
}

static size_t count_visits(struct c2c_visits visits, unsigned use)
{
    size_t count = 0;

    for (; visits.first < visits.end; visits.first++)
        count += (visits.first->uses & use) != 0;
    return count;
}

/*
 * Sharing is true where a written offset has several threads. It is false where a thread uses the
 * line, but not an offset that another one writes.
 */
static int judge(struct c2c_visits line, const char **verdict)
{
    CLEANUP(map_release) struct map threads = {0};
    bool is_true = false;
    bool is_false = false;

    for (const struct c2c_visit *visit = line.first; visit < line.end; visit++)
        TRY(map_put(&threads, (uint32_t)visit->tid, 1));
    while (line.first < line.end) {
        struct c2c_visits offset = take_visits(&line, true);
        size_t users = (size_t)(offset.end - offset.first);

        if (count_visits(offset, USE_WRITE)) {
            is_true |= users > 1;
            is_false |= users < threads.count;
        }
    }
    if (is_true)
        *verdict = is_false ? "true and false sharing" : "true sharing";
    else if (is_false)
        *verdict = "false sharing";
    else
        *verdict = threads.count > 1 ? "no write was sampled" : "only one thread was sampled";
    return 0;
}

static void add_threads(struct text *output, struct c2c_visits visits, unsigned use)
{
    size_t listed = 0;
    size_t count = count_visits(visits, use);

    if (count)
        text_add(output, use == USE_WRITE ? "  written by " : "  read by ");
    for (; visits.first < visits.end && listed < MOST_LISTED_THREADS; visits.first++) {
        if (!(visits.first->uses & use))
            continue;
        text_add(output, listed++ ? "," : "");
        text_add_signed(output, visits.first->tid, 0);
    }
    if (count > listed)
        text_printf(output, " and %zu more", count - listed);
}

static int add_offset(struct c2c_report *report, struct c2c_visits visits)
{
    struct text *output = &report->output;

    text_printf(output, "#   0x%-3" PRIx32 "  ", visits.first->offset);

    size_t start = output->size;
    TRY(add_name(output, report, visits.first));
    if (output->size == start)
        text_add_char(output, '?');
    column_pad(output, start, NAME_WIDTH);
    add_threads(output, visits, USE_WRITE);
    add_threads(output, visits, USE_READ);
    text_add_char(output, '\n');
    return 0;
}

int c2c_add_sharing(struct c2c_report *report)
{
    AUTO_VEC c2c_visit_list visits = {0};
    struct text *output = &report->output;

    TRY(list_visits(report, &visits));
    if (!visits.count)
        return 0;

    text_add(output, "\n# Variables in the shared lines, and the threads that used them\n");
    for (struct c2c_visits rest = {visits.items, visits.items + visits.count};
         rest.first < rest.end;) {
        struct c2c_visits of_line = take_visits(&rest, false);
        const struct c2c_line *line = report->shown.items[of_line.first->line];
        const char *verdict;

        TRY(judge(of_line, &verdict));
        text_printf(output, "#\n# Line %" PRIu32 " at 0x%" PRIx64 ": %s\n", of_line.first->line,
                    line->address, verdict);
        while (of_line.first < of_line.end)
            TRY(add_offset(report, take_visits(&of_line, true)));
        TRY(sink_flush_if_large(report->sink, output));
    }
    return 0;
}

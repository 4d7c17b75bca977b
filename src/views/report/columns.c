#include "views/report/columns.h"

#include "base/suggest.h"
#include "views/columns.h"

#include <inttypes.h>
#include <strings.h>

enum {
    ID_WIDTH = 8, /* "1234567:" */
};

/* Interned names, with the missing ones last. */
static int compare_names(const char *a, const char *b)
{
    if (a == b)
        return 0;
    return a && b ? strcmp(a, b) : COMPARE(!a, !b);
}

void cell_write_name(const struct cell *cell, size_t used, const char *name)
{
    size_t start = cell->text->size;

    text_add_name(cell->text, name);
    if (cell->cut)
        column_cut(cell->text, start, cell->width - MIN(cell->width, used));
}

/* Defines the three functions of a column that is only a name. */
#define NAME_COLUMN(kind, member)                                                   \
    static int compare_##kind(const struct entry_key *a, const struct entry_key *b) \
    {                                                                               \
        return compare_names(a->member, b->member);                                 \
    }                                                                               \
    static size_t measure_##kind(const struct entry_key *key)                       \
    {                                                                               \
        return strlen(key->member ?: "[unknown]");                                  \
    }                                                                               \
    static void write_##kind(const struct cell *cell, const struct entry_key *key)  \
    {                                                                               \
        cell_write_name(cell, 0, key->member ?: "[unknown]");                       \
    }

NAME_COLUMN(comm, task->comm)
NAME_COLUMN(binary, site->key.binary)
NAME_COLUMN(line, site->key.line)
NAME_COLUMN(file, site->key.file)
NAME_COLUMN(place, site->key.place)

static void write_id_and_name(const struct cell *cell, int32_t id, const char *name)
{
    text_add_signed(cell->text, id, ID_WIDTH - 1);
    text_add_char(cell->text, ':');
    cell_write_name(cell, ID_WIDTH, name);
}

static int compare_thread(const struct entry_key *a, const struct entry_key *b)
{
    return COMPARE(a->task->tid, b->task->tid);
}

static size_t measure_thread(const struct entry_key *key)
{
    return ID_WIDTH + strlen(key->task->thread_name);
}

static void write_thread(const struct cell *cell, const struct entry_key *key)
{
    write_id_and_name(cell, key->task->tid, key->task->thread_name);
}

static int compare_process(const struct entry_key *a, const struct entry_key *b)
{
    return COMPARE(a->task->pid, b->task->pid);
}

static size_t measure_process(const struct entry_key *key)
{
    return ID_WIDTH + strlen(key->task->process_name);
}

static void write_process(const struct cell *cell, const struct entry_key *key)
{
    write_id_and_name(cell, key->task->pid, key->task->process_name);
}

static int compare_cpu(const struct entry_key *a, const struct entry_key *b)
{
    return COMPARE(a->task->cpu, b->task->cpu);
}

static void write_cpu(const struct cell *cell, const struct entry_key *key)
{
    text_printf(cell->text, "%.*" PRId64, (int)cell->width, key->task->cpu);
}

static int compare_function(const struct entry_key *a, const struct entry_key *b)
{
    return compare_names(a->site->key.function, b->site->key.function);
}

static size_t measure_function(const struct entry_key *key)
{
    const char *function = key->site->key.function;
    return LEVEL_WIDTH + (function ? strlen(function) : ADDRESS_WIDTH);
}

static void write_function(const struct cell *cell, const struct entry_key *key)
{
    const struct site_key *site = &key->site->key;
    const char level[LEVEL_WIDTH] = {'[', (char)site->level, ']', ' '};

    text_add_bytes(cell->text, level, sizeof(level));
    if (site->function)
        cell_write_name(cell, LEVEL_WIDTH, site->function);
    else
        text_printf(cell->text, "%#.16" PRIx64, site->address);
    if (site->inlined)
        text_add(cell->text, " (inlined)");
}

static int compare_size(const struct entry_key *a, const struct entry_key *b)
{
    return COMPARE(b->site->key.size, a->site->key.size);
}

static void write_size(const struct cell *cell, const struct entry_key *key)
{
    if (key->site->key.size)
        text_add_unsigned(cell->text, key->site->key.size, cell->width);
    else
        text_printf(cell->text, "%*s", (int)cell->width, "unknown");
}

static void write_no_ipc(const struct cell *cell, const struct entry_key *key)
{
    (void)key;
    text_add(cell->text, "-      -");
}

#define SUM(member) .is_number = true, .sum_offset = offsetof(struct entry_sums, member)
#define TEXT(kind) .compare = compare_##kind, .measure = measure_##kind, .write = write_##kind

/* An abbreviation means the first name that it fits. */
static const struct column columns[] = {
    {"overhead", "Overhead", "share of the event's count", 0, SUM(self.period),
     .is_percentage = true},
    {"overhead_children", "Children", "the same, with all that it calls", 0, SUM(with_children),
     .is_percentage = true, .has_children = true},
    {"dso", "Shared Object", "program or library", DETAIL_BINARY, TEXT(binary)},
    {"pid", "    Pid:Command", "thread, as in perf", DETAIL_THREAD, TEXT(thread)},
    {"tid", "    Tid:Command", "thread", DETAIL_THREAD, TEXT(thread)},
    {"tgid", "   Tgid:Command", "process", DETAIL_PROCESS, TEXT(process)},
    {"comm", "Command", "name of the thread", DETAIL_COMM, TEXT(comm)},
    {"symbol", "Symbol", "function", DETAIL_FUNCTION, TEXT(function), .ragged = true},
    {"cpu", "CPU", "processor", DETAIL_CPU, .compare = compare_cpu, .write = write_cpu},
    {"srcline", "Source:Line", "source line", DETAIL_LINE, TEXT(line), .ragged = true},
    {"srcfile", "Source File", "source file", DETAIL_FILE, TEXT(file), .ragged = true},
    {"symoff", "Symbol Offset", "function, and the offset in it", DETAIL_OFFSET, TEXT(place)},
    {"symbol_size", "Symbol size", "bytes in the function", DETAIL_SIZE, .compare = compare_size,
     .write = write_size},
    {"overhead_sys", "sys", "share in the kernel", 0, SUM(in_kernel), .is_percentage = true},
    {"overhead_us", "usr", "share in user space", 0, SUM(in_user), .is_percentage = true},
    {"sample", "Samples", "number of samples", 0, SUM(self.samples)},
    {"period", "Period", "the event's count", 0, SUM(self.period)},
    {"seconds", "Seconds", "the same as a time, for clocks and waits", 0, SUM(self.period),
     .is_seconds = true},
    {"seconds_children", "Seconds", "the same, with all that it calls", 0, SUM(with_children),
     .is_seconds = true, .has_children = true},
    {"latency", "Latency", "share of the elapsed time", 0, SUM(latency), .is_percentage = true,
     .traits = TRAIT_PARALLELISM},
    {"latency_children", "Latency", "the same, with all that it calls", 0,
     SUM(latency_with_children), .is_percentage = true, .has_children = true,
     .traits = TRAIT_PARALLELISM},
    {"ipc_null", "IPC   [IPC Coverage]", NULL, DETAIL_FUNCTION, .write = write_no_ipc},
};

#define SHARES(field) SUM(self.period), .shares = (field), .traits = TRAIT_DATA_SOURCE
#define MEAN(part) SUM(weights[part]), .is_mean = true, .traits = TRAIT_WEIGHT << (part)

static const struct column memory_columns[] = {
    {"weight1", "Weight1", "mean weight of a sample", MEAN(0)},
    {"weight2", "Weight2", "mean of its second part, as in ins_lat", MEAN(1)},
    {"weight3", "Weight3", "mean of its third part, as in p_stage_cyc", MEAN(2)},
    {"ins_lat", "Weight2", NULL, MEAN(1)},
    {"retire_lat", "Weight3", NULL, MEAN(2)},
    {"p_stage_cyc", "Weight3", NULL, MEAN(2)},
    {"op", "Mem Op", "shares of loads, stores and so on", SHARES(SHARES_OF_OPERATIONS)},
    {"cache", "Cache", "shares of the levels of cache", SHARES(SHARES_OF_CACHES)},
    {"memory", "Memory", "shares of the kinds of memory", SHARES(SHARES_OF_MEMORIES)},
    {"snoop", "Snoop", NULL, SHARES(SHARES_OF_SNOOPS)},
    {"dtlb", "D-TLB", "shares of hits and misses in the TLB", SHARES(SHARES_OF_TLB)},
};
_Static_assert(COUNT_OF(columns) + TYPE_COLUMN_COUNT + COUNT_OF(memory_columns) +
                       LABEL_COLUMN_LIMIT + FIELD_SLOT_LIMIT <=
                   COLUMN_LIMIT,
               "a layout has room");

const struct column *const overhead_column = &columns[0];
const struct column *const binary_column = &columns[2];

const struct column *column_at(size_t index)
{
    const struct {
        const struct column *items;
        size_t count;
    } tables[] = {
        {columns, COUNT_OF(columns)},
        {label_columns, label_column_count},
        {type_columns, TYPE_COLUMN_COUNT},
        {memory_columns, COUNT_OF(memory_columns)},
    };

    for (size_t i = 0; i < COUNT_OF(tables); index -= tables[i++].count)
        if (index < tables[i].count)
            return &tables[i].items[index];
    return NULL;
}

static bool answers_to(const struct column *column, const char *name)
{
    return strncasecmp(column->name, name, strlen(name)) == 0;
}

const struct column *column_find_of_memory(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(memory_columns); i++)
        if (answers_to(&memory_columns[i], name))
            return &memory_columns[i];
    return NULL;
}

int column_find(const char *name, const struct column **column)
{
    struct suggestion suggestion = {.typed = name};

    for (size_t i = 0; (*column = column_at(i)); i++) {
        if (answers_to(*column, name))
            return 0;
        suggestion_offer(&suggestion, (*column)->name);
    }
    const char *hint = suggestion_hint(&suggestion, "");
    return failure(EINVAL, "unknown or unsupported key '%s'%s", name,
                   *hint ? hint : "; --help lists the keys");
}

void report_describe_keys(struct text *help)
{
    const struct column *column;

    text_add(help, "\nKeys for --sort and --fields:\n");
    for (size_t i = 0; (column = column_at(i)); i++)
        if (column->help)
            text_printf(help, "  %-28s%s\n", column->name, column->help);
    text_printf(help, "  %-28s%s\n", "[EVENT.]FIELD[/raw]", "a field of a tracepoint or probe");
    text_printf(help, "  %-28s%s\n", "trace_fields, EVENT.*", "each of its fields");
}

int compare_hidden_details(const struct entry_key *a, const struct entry_key *b)
{
    const struct site_key *x = &a->site->key;
    const struct site_key *y = &b->site->key;

    if (x->binary != y->binary)
        return compare_binary(a, b);
    if (x->address != y->address) /* signed, so the kernel's come first */
        return COMPARE((int64_t)x->address, (int64_t)y->address);
    return x->inlined != y->inlined ? COMPARE(x->inlined, y->inlined) : COMPARE(x->level, y->level);
}

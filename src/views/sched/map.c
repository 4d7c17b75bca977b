/* `sched map`: a line for each switch, with a column for each CPU. */
#include "session/filter/lists.h"
#include "views/sched/model.h"
#include "views/sched/sched.h"

enum {
    CELL_WIDTH = 4, /* a star on the CPU that switches, a symbol of two characters, and a space */
};

#define OTHER_SYMBOL "- "
#define TASK_COLOUR "\033[34m"
#define CPU_COLOUR "\033[41m"
#define NO_COLOUR "\033[m"

struct mapped_task {
    struct sched_task task;
    char symbol[2];
};

struct cpu_map {
    struct sched_model model;
    const struct sched_map_options *options;
    struct range_list cpus;
    struct range_list pids;
    struct range_list coloured_cpus;
    struct range_list coloured_tids;
    struct name_list names;
    struct map columns; /* by CPU, and from 1, in a compact map */
    struct text cells;
    bool is_coloured[SCHED_CPU_LIMIT]; /* the task in each column */
    unsigned symbol_count;
};

static void cpu_map_release(struct cpu_map *map)
{
    sched_model_release(&map->model);
    vec_release(&map->cpus.ranges);
    vec_release(&map->pids.ranges);
    vec_release(&map->coloured_cpus.ranges);
    vec_release(&map->coloured_tids.ranges);
    name_list_release(&map->names);
    map_release(&map->columns);
    text_release(&map->cells);
}

static char *symbol_of(struct sched_task *task)
{
    return CONTAINER_OF(task, struct mapped_task, task)->symbol;
}

static bool is_chosen(const struct cpu_map *map, const struct sched_task *task)
{
    if (!task || (!range_list_admits(&map->pids, (uint32_t)task->pid) &&
                  !range_list_admits(&map->pids, (uint32_t)task->tid)))
        return false;
    vec_each(name, &map->names.names) {
        if (map->options->matches_parts ? !!strstr(task->name, *name) : !strcmp(task->name, *name))
            return true;
    }
    return !map->names.is_given;
}

/* From A0 to Z9, and then again. Returns whether the task had none. */
static bool give_symbol(struct cpu_map *map, struct sched_task *task)
{
    char *symbol = symbol_of(task);

    if (*symbol)
        return false;
    if (task->tid && is_chosen(map, task)) {
        symbol[0] = (char)('A' + map->symbol_count % 26);
        symbol[1] = (char)('0' + map->symbol_count++ / 26 % 10);
    } else {
        symbol[0] = task->tid ? *OTHER_SYMBOL : '.';
        symbol[1] = ' ';
    }
    return true;
}

static bool has_colour(const struct cpu_map *map, const struct range_list *list, uint32_t number)
{
    return map->options->has_colours && list->is_given && range_list_admits(list, number);
}

/* `colour` may be NULL. */
static void add_in_colour(struct text *output, const char *colour, const char *bytes, size_t size)
{
    text_add(output, colour ?: "");
    text_add_bytes(output, bytes, size);
    text_add(output, colour ? NO_COLOUR : "");
}

/* Those from `first` up to `end`, which do not switch. */
static void add_still_cells(struct cpu_map *map, size_t first, size_t end)
{
    struct text *output = &map->model.output;

    if (!map->options->coloured_tids) {
        text_add_bytes(output, map->cells.bytes + first * CELL_WIDTH, (end - first) * CELL_WIDTH);
        return;
    }
    for (size_t column = first; column < end; column++) {
        text_add_char(output, ' ');
        add_in_colour(output, map->is_coloured[column] ? TASK_COLOUR : NULL,
                      map->cells.bytes + column * CELL_WIDTH + 1, CELL_WIDTH - 1);
    }
}

static void add_cells(struct cpu_map *map, const struct sched_event *event, size_t column,
                      const char *symbol, const char *colour)
{
    struct text *output = &map->model.output;
    const char cell[CELL_WIDTH - 1] = {symbol[0], symbol[1], ' '};

    text_add(output, "  ");
    add_still_cells(map, 0, column);
    add_in_colour(output, has_colour(map, &map->coloured_cpus, event->cpu) ? CPU_COLOUR : NULL, "*",
                  1);
    add_in_colour(output, colour, cell, sizeof(cell));
    add_still_cells(map, column + 1, map->cells.size / CELL_WIDTH);
    text_add(output, "  ");
    column_add_time(output, event->time, 12);
    text_add(output, " secs ");
}

static int see(struct sched_model *model, const struct sched_event *event,
               struct sched_task *previous, struct sched_task *next)
{
    struct cpu_map *map = CONTAINER_OF(model, struct cpu_map, model);
    struct text *output = &model->output;

    if (event->kind != SCHED_SWITCH)
        return 0;
    bool is_new_cpu = map->options->is_compact && !map_get(&map->columns, event->cpu);
    if (is_new_cpu)
        TRY(map_put(&map->columns, event->cpu, map->columns.count + 1));
    size_t column = map->options->is_compact ? map_get(&map->columns, event->cpu) - 1 : event->cpu;
    if (map->cells.size <= column * CELL_WIDTH)
        text_add_repeated(&map->cells, ' ', (column + 1) * CELL_WIDTH - map->cells.size);
    TRY(text_status(&map->cells));

    /* All idle tasks are one, which is introduced once. */
    if (next && !next->tid)
        next = model->cpus.items[0].idle;
    if (previous && !previous->tid)
        previous = model->cpus.items[0].idle;
    bool is_new = next && give_symbol(map, next);
    const char *symbol = next ? symbol_of(next) : OTHER_SYMBOL;
    memcpy(map->cells.bytes + column * CELL_WIDTH + 1, symbol, 2);
    map->is_coloured[column] = next && has_colour(map, &map->coloured_tids, (uint32_t)next->tid);
    if (!range_list_admits(&map->cpus, event->cpu))
        return 0;

    if (is_chosen(map, next)) {
        const char *colour = map->is_coloured[column] ? TASK_COLOUR : NULL;

        add_cells(map, event, column, symbol, colour);
        if (is_new || next->is_renamed || (map->options->is_verbose && next->tid))
            text_printf(output, "%s%.2s => %s:%d%s", colour ?: "", symbol, next->name, next->tid,
                        colour ? NO_COLOUR : "");
        next->is_renamed = false;
        if (is_new_cpu)
            text_printf(output, " (CPU %u)", event->cpu);
        text_add_char(output, '\n');
    }
    if ((map->names.is_given || map->pids.is_given || !next) && is_chosen(map, previous) &&
        *symbol_of(previous)) {
        add_cells(map, event, column, OTHER_SYMBOL, NULL);
        text_add_char(output, '\n');
    }
    return 0;
}

int sched_map(struct session *session, const struct sched_map_options *options,
              const struct sink *sink)
{
    CLEANUP(cpu_map_release)
    struct cpu_map map = {{see, sizeof(struct mapped_task), sink, {.skips_runtimes = true}},
                          options};

    TRY(range_list_parse(&map.cpus, options->cpus));
    TRY(range_list_parse(&map.pids, options->pids));
    TRY(range_list_parse(&map.coloured_cpus, options->coloured_cpus));
    TRY(range_list_parse(&map.coloured_tids, options->coloured_tids));
    TRY(name_list_parse(&map.names, options->names));
    TRY(sched_model_run(&map.model, session));
    sched_add_losses(session, &map.model.output);
    return sink_flush(sink, &map.model.output);
}

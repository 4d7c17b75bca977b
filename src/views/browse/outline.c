#include "views/browse/outline.h"

#include "base/percent.h"

void outline_release(struct outline *outline)
{
    vec_release(&outline->lines);
    if (outline->builder)
        graph_builder_free(outline->builder);
    map_release(&outline->graphs);
    arena_release(&outline->nodes);
    text_release(&outline->scratch);
    *outline = (struct outline){0};
}

bool search_matches(const char *search, const char *name)
{
    return strpbrk(search, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? strstr(name, search)
                                                         : strcasestr(name, search);
}

static uint64_t add_to_id(uint64_t id, const char *name)
{
    return hash_u64(id + (name ? hash_bytes(name, strlen(name)) : 1));
}

static uint64_t entry_id(const struct listing *listing, const struct entry *entry)
{
    const struct site_key *site = &entry->key.site->key;
    const struct entry_task *task = entry->key.task;
    const char *names[] = {task->comm, site->binary, site->function,
                           site->line, site->file,   site->place};
    const uint64_t numbers[] = {site->address,      site->size,          site->level,
                                site->inlined,      (uint64_t)task->tid, (uint64_t)task->pid,
                                (uint64_t)task->cpu};
    uint64_t id = hash_bytes(numbers, sizeof(numbers));

    for (size_t i = 0; i < COUNT_OF(names); i++)
        id = add_to_id(id, names[i]);
    for (size_t i = 0; i < listing->layout.labelled.count; i++)
        id = add_to_id(add_to_id(id, task->labels[i]->text), task->labels[i]->scope);
    return id;
}

static int keep_children(struct arena *arena, struct graph_node *node)
{
    if (node->child_count == 0)
        return 0;
    node->children =
        TRY_MEMORY(arena_copy(arena, node->children, node->child_count * sizeof(*node)));
    for (uint32_t i = 0; i < node->child_count; i++) {
        node->children[i].parent = node;
        TRY(keep_children(arena, &node->children[i]));
    }
    return 0;
}

static uint64_t least_period(const struct listing *listing)
{
    return graph_least_period(&listing->options.graph,
                              listing->section->events.items[0].total.period);
}

static int find_graph(struct outline *outline, const struct entry *entry, struct graph_node **root)
{
    const struct listing *listing = outline->listing;

    *root = map_get_pointer(&outline->graphs, (uintptr_t)entry);
    if (*root)
        return 0;
    *root = TRY_MEMORY(arena_new(&outline->nodes, struct graph_node));
    TRY(graph_build(&outline->builder, &listing->labeler.frames, entry, least_period(listing),
                    *root));
    TRY(keep_children(&outline->nodes, *root));
    return map_put_pointer(&outline->graphs, (uintptr_t)entry, *root);
}

static enum fold fold_of(struct outline *outline, uint64_t id, enum fold usual)
{
    return (enum fold)map_get(&outline->arrangement->folds, id) ?: usual;
}

/* `above` is the line that the branches hang from. Where there is no choice, a branch is open. */
static int add_branches(struct outline *outline, const struct graph_node *parent,
                        struct outline_line above, enum fold outer)
{
    const struct graph_options *options = &outline->listing->options.graph;
    uint64_t count = MIN(parent->child_count, options->print_limit ?: UINT64_MAX);
    enum fold usual = outer == FOLD_OPEN_DEEPLY ? outer : count == 1 ? FOLD_OPEN : FOLD_CLOSED;

    for (const struct graph_node *first = parent->children; count--; first++) {
        struct outline_line line = {
            .id = add_to_id(above.id + first->step->address, first->step->label),
            .entry = above.entry,
            .node = first,
            .whole = above.whole,
            .depth = above.depth + 1,
            .can_open = first->child_count,
        };
        enum fold fold = fold_of(outline, line.id, usual);

        line.is_open = line.can_open && fold != FOLD_CLOSED;
        TRY(vec_push(&outline->lines, line));
        if (!line.is_open)
            continue;
        while (graph_runs_on(line.node)) {
            line.node = line.node->children;
            line.id = add_to_id(line.id + line.node->step->address, line.node->step->label);
            line.runs_on = true;
            line.can_open = line.is_open = false;
            TRY(vec_push(&outline->lines, line));
        }
        if (options->shape == GRAPH_FRACTAL)
            line.whole = line.node->below.period;
        TRY(add_branches(outline, line.node, line, fold));
    }
    return 0;
}

static uint64_t entry_period(const struct listing *listing, const struct entry_sums *sums)
{
    return listing->options.children ? sums->with_children : sums->self.period;
}

static int add_entry(struct outline *outline, const struct entry *entry)
{
    const struct listing *listing = outline->listing;
    enum graph_shape shape = listing->options.graph.shape;
    uint64_t period = entry_period(listing, entry->sums);
    struct outline_line line = {
        .id = entry_id(listing, entry),
        .entry = entry,
        .whole = shape == GRAPH_FRACTAL ? period : listing->section->events.items[0].total.period,
        .can_open = shape != GRAPH_NONE && (entry->own_stacks || entry->visits) &&
                    (shape == GRAPH_FRACTAL || period >= least_period(listing)),
    };
    enum fold fold = fold_of(outline, line.id,
                             outline->arrangement->is_all_open ? FOLD_OPEN_DEEPLY : FOLD_CLOSED);
    struct graph_node *root;

    line.is_open = line.can_open && fold != FOLD_CLOSED;
    TRY(vec_push(&outline->lines, line));
    if (!line.is_open)
        return 0;
    TRY(find_graph(outline, entry, &root));
    return add_branches(outline, root, line, fold);
}

/* An entry goes by its function, or by its columns if it has none. */
static bool is_found(struct outline *outline, const struct entry *entry)
{
    const struct listing *listing = outline->listing;
    const char *search = outline->arrangement->search;
    struct text *cells = &outline->scratch;

    if (!search || !*search)
        return true;
    cells->size = 0;
    if (entry->key.site->key.function)
        text_add_name(cells, entry->key.site->key.function);
    for (size_t i = 0; !entry->key.site->key.function && i < listing->layout.shown.count; i++) {
        const struct column *column = listing->layout.shown.items[i];
        if (column->details & DETAIL_FUNCTION ||
            (!column->is_number && !(listing->layout.details & DETAIL_FUNCTION)))
            table_add_cell(&listing->table, i, entry, cells);
        text_add_char(cells, '\n');
    }
    return search_matches(search, text_string(cells));
}

int compare_heat(const void *left, const void *right)
{
    const struct heat *a = left;
    const struct heat *b = right;
    return COMPARE(b->period, a->period) ?: COMPARE(a->index, b->index);
}

int outline_arrange(struct outline *outline, const struct listing *listing,
                    const struct arrangement *arrangement)
{
    const struct section *section = listing->section;
    AUTO_VEC VEC(struct heat) shown = {0};

    outline->listing = listing;
    outline->arrangement = arrangement;
    vec_each(entry, &listing->entries) {
        const struct entry_sums *sums = &(*entry)->sums[arrangement->member];
        uint64_t period = entry_period(listing, sums);
        double share = percent_of(period, section->events.items[arrangement->member].total.period);

        /* In single precision, as in text. */
        if ((float)share >= (float)listing->options.percent_limit && is_found(outline, *entry))
            TRY(vec_push(&shown, (struct heat){arrangement->by_self ? sums->self.period : period,
                                               (size_t)(entry - listing->entries.items)}));
    }
    if (arrangement->by_self || arrangement->member)
        vec_sort(&shown, compare_heat);

    outline->lines.count = 0;
    outline->entry_count = shown.count;
    vec_each(ranked, &shown)
        TRY(add_entry(outline, listing->entries.items[ranked->index]));
    return text_status(&outline->scratch);
}

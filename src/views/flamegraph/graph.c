#include "views/flamegraph/graph.h"

#include "base/hash.h"

/* A label's colour lies between the two of its kind. */
static const struct {
    const char *name;
    uint32_t from;
    uint32_t to;
} kinds[LABEL_KIND_COUNT] = {
    [LABEL_FUNCTION] = {"function", 0xf4845f, 0xfbcb6b},
    [LABEL_INLINED] = {"inlined", 0x74c9b0, 0xb5e0a0},
    [LABEL_KERNEL] = {"kernel", 0x82aef2, 0xbdb8f7},
    [LABEL_UNNAMED] = {"unnamed", 0xcdb5a2, 0xe0cfbd},
    [LABEL_THREAD] = {"thread", 0xb4bcc8, 0xcdd3dc},
    [LABEL_BLOCKED] = {"blocked", 0xc79be8, 0xdfb9f0},
    [LABEL_BLOCKED_KERNEL] = {"blocked, kernel", 0xa48cbd, 0xb7a4cb},
    [LABEL_RUNNABLE] = {"runnable", 0xf08aa8, 0xf7b3c6},
    [LABEL_WAKER] = {"waker", 0x6fc7d9, 0xa5e0ea},
};

/* The frames that stand on a mark take their kind from it. */
enum tint {
    TINT_NONE,
    TINT_BLOCKED,
    TINT_RUNNABLE,
    TINT_WAKER,
    TINT_COUNT,
};

static const enum tint tints[WALL_STATE_COUNT] = {
    [WALL_RUNNABLE] = TINT_RUNNABLE, [WALL_BLOCKED] = TINT_BLOCKED, [WALL_IDLE] = TINT_BLOCKED};

uint32_t colour_between(uint32_t from, uint32_t to, uint8_t share)
{
    uint32_t colour = 0;

    for (unsigned shift = 0; shift < 24; shift += 8)
        colour |= ((from >> shift & 0xff) * (255U - share) + (to >> shift & 0xff) * share) / 255
                  << shift;
    return colour;
}

const char *label_kind_name(enum label_kind kind)
{
    return kinds[kind].name;
}

uint32_t label_kind_colour(enum label_kind kind)
{
    return colour_between(kinds[kind].from, kinds[kind].to, 128);
}

/* In a diff, a function is the same one whether or not a build inlined it. */
static enum label_kind kind_of(const struct function *function, enum tint tint, bool is_diff)
{
    if (tint == TINT_RUNNABLE)
        return LABEL_RUNNABLE;
    if (tint == TINT_WAKER)
        return LABEL_WAKER;
    if (tint == TINT_BLOCKED)
        return function->is_kernel ? LABEL_BLOCKED_KERNEL : LABEL_BLOCKED;
    if (function->is_inlined && !is_diff)
        return LABEL_INLINED;
    if (function->is_kernel)
        return LABEL_KERNEL;
    bool is_made_up = strcmp(function->binary, "[gap]") == 0 ||
                      strcmp(function->binary, NO_STACK_BINARY_NAME) == 0;
    return function->is_unnamed || is_made_up ? LABEL_UNNAMED : LABEL_FUNCTION;
}

static const char *keep_as_text(struct flame_graph *graph, const char *name)
{
    AUTO_TEXT struct text text = {0};

    text_add_name(&text, name);
    const char *string = text_string(&text);
    return text_status(&text) < 0 ? NULL : arena_strdup(&graph->strings, string);
}

static int add_label(struct flame_graph *graph, const char *name, const char *binary,
                     enum label_kind kind)
{
    struct flame_label label = {
        .name = TRY_MEMORY(keep_as_text(graph, name)),
        .binary = TRY_MEMORY(keep_as_text(graph, binary)),
        .kind = kind,
        .colour = colour_between(kinds[kind].from, kinds[kind].to,
                                 (uint8_t)hash_bytes(name, strlen(name))),
    };
    return vec_push(&graph->labels, label);
}

bool flame_source_can_add_waits(const struct flame_source *source, const struct summed_event *event)
{
    for (size_t i = 0; !summed_event_counts_time(event) && i < source->recordings.count; i++) {
        struct flame_sampling sampling = flame_source_sampling(source, i, event);
        if (sampling.is_recorded && !sampling.interval)
            return false;
    }
    vec_each(other, &source->sums->events)
        if (other != event && other->is_off_cpu && flame_source_can_draw(source, other))
            return true;
    return false;
}

static enum wall_state state_of(const struct stack_sums *sums, const struct summed_stack *stack)
{
    return stack_sums_function(sums, stack->functions[0])->marked_state;
}

bool flame_source_has_state(const struct flame_source *source, enum wall_state state)
{
    for (uint32_t id = 0; id < stack_sums_function_count(source->sums); id++)
        if (stack_sums_function(source->sums, id)->marked_state == state)
            return true;
    return false;
}

enum label_kind label_kind_count(const struct flame_source *source)
{
    enum label_kind count = LABEL_BLOCKED;

    for (uint32_t id = 0; id < stack_sums_function_count(source->sums); id++) {
        const struct function *function = stack_sums_function(source->sums, id);
        if (function->marks_waker)
            return LABEL_KIND_COUNT;
        count = function->marked_state ? LABEL_WAKER : count;
    }
    return count;
}

/* One event's share of a graph. Its subjects are the functions by id, then the threads' names. */
struct part {
    struct flame_graph *graph;
    const struct flame_source *source;
    uint32_t first_thread;
    uint32_t (*labels)[TINT_COUNT]; /* by subject, plus one; 0 until it has one */
};

static int add_label_of(const struct part *part, uint32_t subject, enum tint tint)
{
    const struct flame_source *source = part->source;
    struct flame_graph *graph = part->graph;

    if (subject >= part->first_thread)
        return add_label(graph, flame_source_thread_name(source, subject - part->first_thread), "",
                         LABEL_THREAD);

    const struct function *function = stack_sums_function(source->sums, subject);
    enum label_kind kind = kind_of(function, tint, source->is_diff);
    if (stack_namer_is_mark(&source->sums->namer, function))
        return add_label(graph, function->name, "", tint ? kind : LABEL_UNNAMED);

    /* The page takes a waker's function for another, whose lines were never sampled. */
    if (source->has_times && tint != TINT_WAKER)
        TRY(map_put(&graph->function_labels, flame_function_key(function),
                    graph->labels.count + 1));
    struct flame_alias shown = source->is_diff
                                   ? source->function_aliases[subject]
                                   : (struct flame_alias){function->name, function->binary};
    return add_label(graph, shown.name, shown.binary, kind);
}

static int add_entry(const struct part *part, uint32_t subject, enum tint tint)
{
    uint32_t *label = &part->labels[subject][tint];

    if (UNLIKELY(!*label)) {
        TRY(add_label_of(part, subject, tint));
        *label = (uint32_t)part->graph->labels.count;
    }
    return vec_push(&part->graph->stack_labels, *label - 1);
}

static int add_stack(const struct part *part, const struct summed_stack *stack)
{
    const struct stack_sums *sums = part->source->sums;
    struct flame_graph *graph = part->graph;
    size_t start = graph->stack_labels.count;
    enum tint tint = tints[state_of(sums, stack)];

    TRY(add_entry(part, part->first_thread + stack->thread, TINT_NONE));
    for (uint32_t row = 0; row < stack->depth; row++) {
        if (tint && stack_sums_function(sums, stack->functions[row])->marks_waker)
            tint = TINT_WAKER;
        TRY(add_entry(part, stack->functions[row], tint));
    }

    uint32_t depth = (uint32_t)(graph->stack_labels.count - start);
    return vec_push(&graph->stacks, (struct flame_stack){NULL, depth, stack->place - 1});
}

/* Adds the event's stacks, as yet without samples. Their entries index the unsorted labels. */
static int add_event(struct flame_graph *graph, const struct flame_source *source,
                     const struct summed_event *event, bool hides_idle)
{
    const struct stack_sums *sums = source->sums;
    uint32_t first_thread = stack_sums_function_count(sums);
    AUTO_FREE uint32_t(*labels)[TINT_COUNT] =
        TRY_MEMORY(mem_zeroed(first_thread + intern_count(&sums->thread_names), sizeof(*labels)));
    struct part part = {graph, source, first_thread, labels};

    graph->has_callers |= event->has_callers;
    vec_each(index, &flame_source_share(source, event)->stacks)
        if (!hides_idle || state_of(sums, sums->stacks.items[*index]) != WALL_IDLE)
            TRY(add_stack(&part, sums->stacks.items[*index]));
    return 0;
}

static int compare_labels(const void *left, const void *right)
{
    const struct flame_label *a = left;
    const struct flame_label *b = right;

    return strcmp(a->name, b->name) ?: strcmp(a->binary, b->binary) ?: COMPARE(a->kind, b->kind);
}

/* Sorts the labels, and turns the ids in the stacks into their new places. */
static int sort_labels(struct flame_graph *graph)
{
    size_t count = graph->labels.count;
    AUTO_FREE struct flame_label *by_id =
        TRY_MEMORY(mem_copy(graph->labels.items, count * sizeof(*by_id)));
    AUTO_FREE uint32_t *places = TRY_MEMORY(mem_zeroed(count, sizeof(*places)));

    vec_sort(&graph->labels, compare_labels);
    for (size_t id = 0; id < count; id++) {
        const struct flame_label *label =
            bsearch(&by_id[id], graph->labels.items, count, sizeof(*label), compare_labels);
        places[id] = (uint32_t)(label - graph->labels.items);
    }

    map_each(slot, &graph->function_labels)
        slot->value = places[slot->value - 1] + 1;

    uint32_t *labels = graph->stack_labels.items;
    vec_each(stack, &graph->stacks) {
        for (uint32_t row = 0; row < stack->depth; row++)
            labels[row] = places[labels[row]];
        stack->labels = labels;
        labels += stack->depth;
    }
    return 0;
}

static uint32_t shared_depth(const uint32_t *a, const uint32_t *b, uint32_t limit)
{
    uint32_t depth = 0;

    while (depth < limit && a[depth] == b[depth])
        depth++;
    return depth;
}

uint32_t flame_stacks_shared_depth(const struct flame_stack *a, const struct flame_stack *b)
{
    return shared_depth(a->labels, b->labels, MIN(a->depth, b->depth));
}

/* A stack without its sums: qsort moves what is this small, and goes through pointers otherwise. */
struct bare_stack {
    const uint32_t *labels;
    uint32_t depth;
    uint32_t origin;
};

static int compare_stacks(const void *left, const void *right)
{
    const struct bare_stack *a = left;
    const struct bare_stack *b = right;
    uint32_t limit = MIN(a->depth, b->depth);
    uint32_t shared = shared_depth(a->labels, b->labels, limit);

    return shared == limit ? COMPARE(b->depth, a->depth)
                           : COMPARE(a->labels[shared], b->labels[shared]);
}

/* Sets the places of the source's stacks among those that remain, plus one. */
static int sort_and_merge_stacks(struct flame_graph *graph, uint32_t *places)
{
    AUTO_VEC VEC(struct bare_stack) sorted = {0};
    uint32_t count = 0;

    TRY(vec_reserve(&sorted, graph->stacks.count));
    vec_each(stack, &graph->stacks)
        sorted.items[sorted.count++] =
            (struct bare_stack){stack->labels, stack->depth, stack->origin};
    vec_sort(&sorted, compare_stacks);
    vec_each(stack, &sorted) {
        if (!count || compare_stacks(stack - 1, stack) != 0)
            graph->stacks.items[count++] =
                (struct flame_stack){stack->labels, stack->depth, stack->origin};
        places[stack->origin] = count;
    }
    graph->stacks.count = count;
    return 0;
}

static int add_samples(struct flame_graph *graph, const struct flame_source *source,
                       const struct summed_event *event, const uint32_t *places,
                       struct flame_content content)
{
    const struct flame_share *share = flame_source_share(source, event);

    TRY(vec_reserve(&graph->cells, source->has_times ? share->cells.count : 0));
    vec_each(index, &share->cells) {
        struct flame_cell cell = source->cells.items[*index];
        if (!places[cell.stack])
            continue;
        if (content.adds_waits)
            cell.period = flame_content_weigh(source, content, event,
                                              source->threads.items[cell.thread].recording,
                                              (struct weight){cell.period, cell.samples});
        if (graph->all.period + cell.period < cell.period)
            return periods_overflow(graph->event_name);
        cell.stack = places[cell.stack] - 1;

        struct weight weight = {cell.period, cell.samples};
        weight_add(&graph->all, weight);
        weight_add(&graph->stacks.items[cell.stack].all, weight);
        if (source->is_diff && flame_cell_is_old(source, &cell)) {
            weight_add(&graph->old, weight);
            weight_add(&graph->stacks.items[cell.stack].old, weight);
        }
        if (source->has_times)
            TRY(vec_push(&graph->cells, cell));
    }
    return 0;
}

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

/* By stack, thread and slice, summing those that agree in all. There is at least one. */
static int sort_cells(struct flame_graph *graph, size_t thread_count)
{
    size_t count = graph->cells.count;
    struct flame_cell *cells = graph->cells.items;
    AUTO_FREE struct flame_cell *sorted = TRY_MEMORY(mem_zeroed(count, sizeof(*sorted)));

    TRY(sort_cells_by(cells, sorted, count, slice_of, MOST_SLICES + 1));
    TRY(sort_cells_by(sorted, cells, count, thread_of, thread_count));
    TRY(sort_cells_by(cells, sorted, count, stack_of, graph->stacks.count));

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
    graph->cells.count = (size_t)(last - cells) + 1;
    return 0;
}

int flame_graph_build(const struct flame_source *source, struct flame_content content,
                      struct flame_graph *graph)
{
    AUTO_FREE char *name = TRY_MEMORY(
        mem_printf("%s%s", content.adds_waits ? WALL_TIME_EVENT_NAME : content.event->name,
                   content.hides_idle ? ", without idle waits" : ""));
    AUTO_FREE uint32_t *places =
        TRY_MEMORY(mem_zeroed(source->sums->stacks.count, sizeof(*places)));

    graph->event_name = TRY_MEMORY(keep_as_text(graph, name));
    graph->is_diff = source->is_diff;
    graph->counts_nanoseconds = content.adds_waits || summed_event_counts_time(content.event);
    vec_each(event, &source->sums->events)
        if (flame_content_has(source, content, event))
            TRY(add_event(graph, source, event, content.hides_idle));
    if (!graph->stacks.count)
        return 0;
    TRY(sort_labels(graph));
    TRY(sort_and_merge_stacks(graph, places));
    vec_each(event, &source->sums->events)
        if (flame_content_has(source, content, event))
            TRY(add_samples(graph, source, event, places, content));
    return graph->cells.count ? sort_cells(graph, source->threads.count) : 0;
}

void flame_graph_release(struct flame_graph *graph)
{
    vec_release(&graph->labels);
    vec_release(&graph->stacks);
    vec_release(&graph->cells);
    map_release(&graph->function_labels);
    vec_release(&graph->stack_labels);
    arena_release(&graph->strings);
}

#include "views/flamegraph/graph.h"

#include "base/clock.h"
#include "base/hash.h"
#include "views/flamegraph/flamegraph.h"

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
};

static uint32_t mix_colour(enum label_kind kind, uint8_t share)
{
    uint32_t colour = 0;

    for (unsigned shift = 0; shift < 24; shift += 8) {
        uint32_t from = kinds[kind].from >> shift & 0xff;
        uint32_t to = kinds[kind].to >> shift & 0xff;
        colour |= (from * (255U - share) + to * share) / 255 << shift;
    }
    return colour;
}

const char *label_kind_name(enum label_kind kind)
{
    return kinds[kind].name;
}

uint32_t label_kind_colour(enum label_kind kind)
{
    return mix_colour(kind, 128);
}

static enum label_kind kind_of(const struct function *function, bool is_blocked)
{
    if (is_blocked)
        return function->is_kernel ? LABEL_BLOCKED_KERNEL : LABEL_BLOCKED;
    if (function->is_inlined)
        return LABEL_INLINED;
    if (function->is_kernel)
        return LABEL_KERNEL;
    return function->is_unnamed ? LABEL_UNNAMED : LABEL_FUNCTION;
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
        .name = keep_as_text(graph, name),
        .binary = keep_as_text(graph, binary),
        .kind = kind,
        .colour = mix_colour(kind, (uint8_t)hash_bytes(name, strlen(name))),
    };
    return label.name && label.binary ? vec_push(&graph->labels, label) : -ENOMEM;
}

/* Cycles at a fixed frequency tell the time too, since each sample stands for as much of it. */
static bool is_timed_by_frequency(const struct event *event)
{
    return event->attr.type == PERF_TYPE_HARDWARE && event->attr.freq && event->attr.sample_freq &&
           (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES;
}

static bool counts_nanoseconds(const struct event *event)
{
    return event_is_off_cpu(event) || (event->attr.type == PERF_TYPE_SOFTWARE &&
                                       (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
                                        event->attr.config == PERF_COUNT_SW_TASK_CLOCK));
}

static const struct event *sampled_off_cpu_event(const struct profile *profile)
{
    vec_each(row, &profile->rows)
        if (event_is_off_cpu(row->event))
            return row->event;
    return NULL;
}

const struct event *flamegraph_find_blocked_time(const struct profile *profile,
                                                 const struct event *running)
{
    if (event_is_off_cpu(running) ||
        !(counts_nanoseconds(running) || is_timed_by_frequency(running)))
        return NULL;
    return sampled_off_cpu_event(profile);
}

enum label_kind label_kind_count(const struct profile *profile)
{
    return sampled_off_cpu_event(profile) ? LABEL_KIND_COUNT : LABEL_BLOCKED;
}

/* The labels of a part: these two, the functions by id, and the threads by id. */
enum {
    BLOCKED_MARK,
    CUT_MARK,
    FIRST_FUNCTION
};

/* One event's share of a graph. */
struct part {
    const struct event *event;
    struct stack_namer *namer;
    struct intern_table threads;
    uint32_t first_label;
};

static void part_release(struct part *part)
{
    if (part->namer)
        stack_namer_free(part->namer);
    intern_release(&part->threads);
}

/* The first is left as the id of the thread, whose label has no place yet. */
static int add_entries(named_stack *entries, const struct part *part, uint32_t thread,
                       const struct profile_row *row)
{
    TRY(vec_push(entries, thread));
    if (event_is_off_cpu(part->event))
        TRY(vec_push(entries, part->first_label + BLOCKED_MARK));
    if (row->is_cut)
        TRY(vec_push(entries, part->first_label + CUT_MARK));

    size_t first = entries->count;
    TRY(stack_namer_append(part->namer, row, entries));
    for (size_t i = first; i < entries->count; i++)
        entries->items[i] += part->first_label + FIRST_FUNCTION;
    return 0;
}

static int add_stack(struct flame_graph *graph, struct part *part, const struct profile_row *row)
{
    const struct event *event = part->event;
    const char *thread = intern_string(&part->threads, row->thread->comm);
    uint64_t period = graph->counts_nanoseconds && !counts_nanoseconds(event)
                          ? row->samples * (NS_PER_SECOND / event->attr.sample_freq)
                          : row->period;
    if (!thread)
        return -ENOMEM;
    if (__builtin_add_overflow(graph->period, period, &graph->period))
        return failure(EOVERFLOW,
                       "the periods of %s add up to more than 64 bits hold; "
                       "the recording is damaged",
                       event->name);
    graph->samples += row->samples;
    graph->has_callers |= row->depth > 0;

    size_t start = graph->stack_labels.count;
    TRY(add_entries(&graph->stack_labels, part, intern_id(thread), row));
    uint32_t depth = (uint32_t)(graph->stack_labels.count - start);
    return vec_push(&graph->stacks, (struct flame_stack){NULL, depth, row->samples, period});
}

static int add_labels(struct flame_graph *graph, const struct part *part)
{
    bool is_blocked = event_is_off_cpu(part->event);

    TRY(add_label(graph, "[blocked]", "", LABEL_BLOCKED));
    TRY(add_label(graph, "[cut]", "", is_blocked ? LABEL_BLOCKED : LABEL_UNNAMED));
    for (uint32_t id = 0; id < stack_namer_function_count(part->namer); id++) {
        const struct function *function = stack_namer_function(part->namer, id);
        TRY(add_label(graph, function->name, function->binary, kind_of(function, is_blocked)));
    }
    for (uint32_t id = 0; id < intern_count(&part->threads); id++)
        TRY(add_label(graph, intern_at(&part->threads, id), "", LABEL_THREAD));
    return 0;
}

/* Adds a stack for each row of the event. Their entries are indexes of the unsorted labels. */
static int add_event(struct flame_graph *graph, const struct profile *profile,
                     const struct event *event)
{
    CLEANUP(part_release) struct part part = {event, .first_label = (uint32_t)graph->labels.count};
    size_t first_stack = graph->stacks.count;
    size_t entry = graph->stack_labels.count;

    intern_init(&part.threads, 0);
    TRY(stack_namer_new(profile, &part.namer));
    vec_each(row, &profile->rows)
        if (row->event == event)
            TRY(add_stack(graph, &part, row));
    TRY(add_labels(graph, &part));

    uint32_t first_thread = (uint32_t)graph->labels.count - intern_count(&part.threads);
    for (size_t i = first_stack; i < graph->stacks.count; entry += graph->stacks.items[i++].depth)
        graph->stack_labels.items[entry] += first_thread;
    return 0;
}

static int compare_labels(const void *left, const void *right)
{
    const struct flame_label *a = left;
    const struct flame_label *b = right;
    int order = strcmp(a->name, b->name);

    if (!order)
        order = strcmp(a->binary, b->binary);
    return order ? order : COMPARE(a->kind, b->kind);
}

/* Sorts the labels, and turns the ids in the stacks into their new places. */
static int sort_labels(struct flame_graph *graph)
{
    size_t count = graph->labels.count;
    AUTO_FREE struct flame_label *by_id = mem_copy(graph->labels.items, count * sizeof(*by_id));
    AUTO_FREE uint32_t *places = mem_zeroed(count, sizeof(*places));
    if (!by_id || !places)
        return -ENOMEM;

    vec_sort(&graph->labels, compare_labels);
    for (size_t id = 0; id < count; id++) {
        const struct flame_label *label =
            bsearch(&by_id[id], graph->labels.items, count, sizeof(*label), compare_labels);
        places[id] = (uint32_t)(label - graph->labels.items);
    }

    uint32_t *labels = graph->stack_labels.items;
    vec_each(stack, &graph->stacks) {
        for (uint32_t row = 0; row < stack->depth; row++)
            labels[row] = places[labels[row]];
        stack->labels = labels;
        labels += stack->depth;
    }
    return 0;
}

uint32_t flame_stacks_shared_depth(const struct flame_stack *a, const struct flame_stack *b)
{
    uint32_t limit = MIN(a->depth, b->depth);
    uint32_t depth = 0;

    while (depth < limit && a->labels[depth] == b->labels[depth])
        depth++;
    return depth;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct flame_stack *a = left;
    const struct flame_stack *b = right;
    uint32_t shared = flame_stacks_shared_depth(a, b);

    if (shared == a->depth || shared == b->depth)
        return COMPARE(b->depth, a->depth);
    return COMPARE(a->labels[shared], b->labels[shared]);
}

static void sort_and_merge_stacks(struct flame_graph *graph)
{
    struct flame_stack *last = graph->stacks.items;

    vec_sort(&graph->stacks, compare_stacks);
    for (size_t i = 1; i < graph->stacks.count; i++) {
        const struct flame_stack *stack = &graph->stacks.items[i];
        if (compare_stacks(last, stack) != 0) {
            *++last = *stack;
        } else {
            last->samples += stack->samples;
            last->period += stack->period;
        }
    }
    graph->stacks.count = (size_t)(last - graph->stacks.items) + 1;
}

int flame_graph_new(const struct profile *profile, const struct event *event,
                    const struct event *blocked, struct flame_graph **graph)
{
    AUTO_FREE char *name = mem_printf("%s%s", event->name, blocked ? " + " OFF_CPU_EVENT_NAME : "");
    AUTO(flame_graph) struct flame_graph *made = mem_new(struct flame_graph);
    if (!name || !made || !(made->event_name = keep_as_text(made, name)))
        return -ENOMEM;

    made->counts_nanoseconds = blocked || counts_nanoseconds(event);
    TRY(add_event(made, profile, event));
    if (blocked)
        TRY(add_event(made, profile, blocked));
    if (made->stacks.count) {
        TRY(sort_labels(made));
        sort_and_merge_stacks(made);
    }
    *graph = TAKE(made);
    return 0;
}

void flame_graph_free(struct flame_graph *graph)
{
    vec_release(&graph->labels);
    vec_release(&graph->stacks);
    vec_release(&graph->stack_labels);
    arena_release(&graph->strings);
    free(graph);
}

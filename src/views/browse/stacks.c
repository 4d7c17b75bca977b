#include "views/browse/stacks.h"

#include "views/browse/outline.h"

void call_stacks_free(struct call_stacks *stacks)
{
    if (stacks->sums)
        stack_sums_free(stacks->sums);
    arena_release(&stacks->arena);
    free(stacks->child_of_label);
    free(stacks);
}

int call_stacks_new(const struct listing *listing, size_t member, struct call_stacks **stacks)
{
    AUTO(call_stacks) struct call_stacks *made = TRY_MEMORY(mem_new(struct call_stacks));
    AUTO_VEC VEC(struct profile_row) rows = {0};

    vec_each(each, &listing->rows) {
        struct profile_row row = **each;
        row.is_cut &= row.depth > 0; /* as in the entries' graphs */
        if (row.event == listing->section->events.items[member].event)
            TRY(vec_push(&rows, row));
    }
    TRY(stack_sums_new(&made->sums));

    struct stack_sums *sums = made->sums;
    sums->hides_unnamed = listing->options.hides_unnamed;
    TRY(stack_sums_add_rows(sums, listing->labeler.frames.session, rows.items, rows.count));
    made->root = (struct call_frame){.name = "all",
                                     .total = listing->in_focus[member],
                                     .stacks = sums->stacks.items,
                                     .stack_count = sums->stacks.count};
    made->child_of_label = TRY_MEMORY(mem_zeroed(
        stack_sums_function_count(sums) + intern_count(&sums->thread_names), sizeof(uint32_t)));
    *stacks = TAKE(made);
    return 0;
}

static int compare_functions(const struct function *a, const struct function *b)
{
    return strcmp(a->name, b->name)
               ?: strcmp(a->binary, b->binary) ?: COMPARE(a->is_inlined, b->is_inlined);
}

static int compare_frames(const void *left, const void *right)
{
    const struct call_frame *a = left;
    const struct call_frame *b = right;

    if (a->total.period != b->total.period)
        return COMPARE(b->total.period, a->total.period);
    return a->function ? compare_functions(a->function, b->function) : strcmp(a->name, b->name);
}

static struct call_frame new_child(const struct call_stacks *stacks, struct call_frame *parent,
                                   uint32_t label)
{
    const struct function *function =
        parent->depth ? stack_sums_function(stacks->sums, label) : NULL;

    return (struct call_frame){.function = function,
                               .name = function ? function->name
                                                : stack_sums_thread_name(stacks->sums, label),
                               .parent = parent,
                               .depth = parent->depth + 1};
}

/* A stack that goes on below a frame, and the label that it goes on with. */
struct descent {
    struct summed_stack *stack;
    uint32_t label;
};

/* A counting sort gives each child a run of the frame's stacks, after those that end in it. */
int call_frame_expand(struct call_stacks *stacks, struct call_frame *frame)
{
    AUTO_VEC VEC(struct call_frame) children = {0};
    AUTO_VEC VEC(struct descent) descents = {0};

    if (frame->is_expanded)
        return 0;
    TRY(vec_reserve(&descents, frame->stack_count));

    for (size_t i = 0; i < frame->stack_count; i++) {
        struct summed_stack *stack = frame->stacks[i];
        if (stack->depth >= frame->depth)
            descents.items[descents.count++] = (struct descent){
                stack, frame->depth ? stack->functions[frame->depth - 1] : stack->thread};
        else
            frame->stacks[i - descents.count] = stack;
    }
    vec_each(descent, &descents) {
        uint32_t *number = &stacks->child_of_label[descent->label];
        if (!*number || *number > children.count) {
            TRY(vec_push(&children, new_child(stacks, frame, descent->label)));
            *number = (uint32_t)children.count;
        }
        struct call_frame *child = &children.items[*number - 1];
        weight_add(&child->total, descent->stack->weight);
        child->self += descent->stack->depth == frame->depth ? descent->stack->weight.period : 0;
        child->stack_count++;
    }
    frame->is_expanded = true;
    if (children.count == 0)
        return 0;

    struct summed_stack **next = frame->stacks + frame->stack_count - descents.count;
    vec_each(child, &children) {
        child->stacks = next;
        next += child->stack_count;
        child->stack_count = 0;
    }
    vec_each(descent, &descents) {
        struct call_frame *child = &children.items[stacks->child_of_label[descent->label] - 1];
        child->stacks[child->stack_count++] = descent->stack;
    }
    vec_each(descent, &descents)
        stacks->child_of_label[descent->label] = 0;

    vec_sort(&children, compare_frames);
    frame->children = arena_copy(&stacks->arena, children.items, children.count * sizeof(*frame));
    frame->child_count = frame->children ? (uint32_t)children.count : 0;
    return frame->children ? 0 : -ENOMEM;
}

int call_stacks_search(const struct call_stacks *stacks, const char *search, uint64_t *period)
{
    uint32_t count = stack_sums_function_count(stacks->sums);
    AUTO_FREE bool *matches = TRY_MEMORY(mem_zeroed(count + 1, sizeof(*matches)));

    for (uint32_t id = 0; id < count; id++)
        matches[id] = search_matches(search, stack_sums_function(stacks->sums, id)->name);
    *period = 0;
    vec_each(stack, &stacks->sums->stacks) {
        uint32_t i = 0;
        while (i < (*stack)->depth && !matches[(*stack)->functions[i]])
            i++;
        *period += i < (*stack)->depth ? (*stack)->weight.period : 0;
    }
    return 0;
}

struct line_subject function_subject(const struct function *function)
{
    return (struct line_subject){
        .binary = function->binary, .function = function->name, .is_inlined = function->is_inlined};
}

struct edge {
    uint64_t period;
    const struct summed_stack *last_stack;
};

static void count_edge(struct edge *edge, const struct summed_stack *stack)
{
    edge->period += edge->last_stack != stack ? stack->weight.period : 0;
    edge->last_stack = stack;
}

static int compare_neighbours(const void *left, const void *right)
{
    const struct neighbour *a = left;
    const struct neighbour *b = right;
    return COMPARE(b->period, a->period) ?: compare_functions(a->function, b->function);
}

static int list_edges(const struct call_stacks *stacks, const struct edge *edges, neighbours *list)
{
    for (uint32_t id = 0; id < stack_sums_function_count(stacks->sums); id++)
        if (edges[id].last_stack)
            TRY(vec_push(
                list, (struct neighbour){stack_sums_function(stacks->sums, id), edges[id].period}));
    vec_sort(list, compare_neighbours);
    return 0;
}

static const struct function *find_function(const struct call_stacks *stacks,
                                            const struct line_subject *subject)
{
    const struct function *found = NULL;

    for (uint32_t id = 0; id < stack_sums_function_count(stacks->sums); id++) {
        const struct function *function = stack_sums_function(stacks->sums, id);
        if ((subject->function ? strcmp(function->name, subject->function) == 0
                               : function->is_unnamed) &&
            (!subject->binary || strcmp(function->binary, subject->binary) == 0) &&
            function->is_inlined == subject->is_inlined &&
            (!found || compare_functions(function, found) < 0))
            found = function;
    }
    return found;
}

int neighbourhood_find(const struct call_stacks *stacks, const struct line_subject *subject,
                       struct neighbourhood *neighbourhood)
{
    const struct function *function = find_function(stacks, subject);

    neighbourhood->centre = (struct neighbour){0};
    neighbourhood->self = neighbourhood->callers.count = neighbourhood->callees.count = 0;
    if (!function)
        return 0;

    uint32_t count = stack_sums_function_count(stacks->sums);
    AUTO_FREE struct edge *callers = TRY_MEMORY(mem_zeroed(count, sizeof(*callers)));
    AUTO_FREE struct edge *callees = TRY_MEMORY(mem_zeroed(count, sizeof(*callees)));
    struct edge centre = {0};

    uint32_t id = function_id(function);
    vec_each(each, &stacks->sums->stacks) {
        const struct summed_stack *stack = *each;
        const uint32_t *frames = stack->functions;
        for (uint32_t i = 0; i < stack->depth; i++) {
            if (frames[i] != id)
                continue;
            count_edge(&centre, stack);
            if (i > 0)
                count_edge(&callers[frames[i - 1]], stack);
            if (i + 1 < stack->depth)
                count_edge(&callees[frames[i + 1]], stack);
            else
                neighbourhood->self += stack->weight.period;
        }
    }
    neighbourhood->centre = (struct neighbour){centre.last_stack ? function : NULL, centre.period};
    TRY(list_edges(stacks, callers, &neighbourhood->callers));
    return list_edges(stacks, callees, &neighbourhood->callees);
}

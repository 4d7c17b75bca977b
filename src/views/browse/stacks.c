#include "views/browse/stacks.h"

#include "views/browse/outline.h"

void call_stacks_free(struct call_stacks *stacks)
{
    if (stacks->namer)
        stack_namer_free(stacks->namer);
    vec_release(&stacks->threads);
    vec_release(&stacks->frames);
    vec_release(&stacks->stacks);
    arena_release(&stacks->arena);
    free(stacks->child_of_label);
    free(stacks);
}

static int add_thread(struct call_stacks *stacks, struct map *numbers, const char *name)
{
    if (!map_get(numbers, (uintptr_t)name)) {
        TRY(vec_push(&stacks->threads, name));
        TRY(map_put(numbers, (uintptr_t)name, stacks->threads.count));
    }
    return vec_push(&stacks->frames, (uint32_t)map_get(numbers, (uintptr_t)name) - 1);
}

static void drop_unnamed(struct call_stacks *stacks, size_t start)
{
    size_t kept = start;

    for (size_t i = start; i < stacks->frames.count; i++)
        if (!stack_namer_function(stacks->namer, stacks->frames.items[i])->is_unnamed)
            stacks->frames.items[kept++] = stacks->frames.items[i];
    stacks->frames.count = kept;
}

static int add_functions(struct call_stacks *stacks, const struct listing *listing,
                         const struct profile_row *row)
{
    size_t start = stacks->frames.count;

    if (row->is_cut && row->depth) {
        struct profile_row marker = {
            .event = row->event, .location = session_cut_marker(listing->frames->session).location};
        TRY(stack_namer_append(stacks->namer, &marker, &stacks->frames));
    }
    TRY(stack_namer_append(stacks->namer, row, &stacks->frames));
    if (listing->options.hides_unnamed)
        drop_unnamed(stacks, start);
    return 0;
}

int call_stacks_new(const struct listing *listing, size_t member, struct call_stacks **stacks)
{
    AUTO(call_stacks) struct call_stacks *made = mem_new(struct call_stacks);
    CLEANUP(map_release) struct map thread_numbers = {0};
    if (!made)
        return -ENOMEM;

    TRY(stack_namer_new(listing->labeler.profile, &made->namer));
    vec_each(each, &listing->rows) {
        const struct profile_row *row = *each;
        struct numbered_stack stack = {made->frames.count, .weight = {row->period, row->samples}};

        if (row->event != listing->section->events.items[member].event)
            continue;
        TRY(add_thread(made, &thread_numbers, row->thread->comm));
        TRY(add_functions(made, listing, row));
        stack.depth = (uint32_t)(made->frames.count - stack.start);
        TRY(vec_push(&made->stacks, stack));
    }
    made->root = (struct call_frame){.name = "all",
                                     .total = listing->in_focus[member],
                                     .stacks = made->stacks.items,
                                     .stack_count = made->stacks.count};
    made->child_of_label = mem_zeroed(
        stack_namer_function_count(made->namer) + made->threads.count + 1, sizeof(uint32_t));
    if (!made->child_of_label)
        return -ENOMEM;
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
        parent->depth ? stack_namer_function(stacks->namer, label) : NULL;

    return (struct call_frame){.function = function,
                               .name = function ? function->name : stacks->threads.items[label],
                               .parent = parent,
                               .depth = parent->depth + 1};
}

/* A stack that goes on below a frame, and the label that it goes on with. */
struct descent {
    struct numbered_stack stack;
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
        struct numbered_stack stack = frame->stacks[i];
        if (stack.depth > frame->depth)
            descents.items[descents.count++] =
                (struct descent){stack, stacks->frames.items[stack.start + frame->depth]};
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
        weight_add(&child->total, descent->stack.weight);
        child->self += descent->stack.depth == child->depth ? descent->stack.weight.period : 0;
        child->stack_count++;
    }
    frame->is_expanded = true;
    if (children.count == 0)
        return 0;

    struct numbered_stack *next = frame->stacks + frame->stack_count - descents.count;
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
    uint32_t count = stack_namer_function_count(stacks->namer);
    AUTO_FREE bool *matches = mem_zeroed(count + 1, sizeof(*matches));
    if (!matches)
        return -ENOMEM;

    for (uint32_t id = 0; id < count; id++)
        matches[id] = search_matches(search, stack_namer_function(stacks->namer, id)->name);
    *period = 0;
    vec_each(stack, &stacks->stacks) {
        uint32_t i = 1;
        while (i < stack->depth && !matches[stacks->frames.items[stack->start + i]])
            i++;
        *period += i < stack->depth ? stack->weight.period : 0;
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
    const struct numbered_stack *last_stack;
};

static void count_edge(struct edge *edge, const struct numbered_stack *stack)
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
    for (uint32_t id = 0; id < stack_namer_function_count(stacks->namer); id++)
        if (edges[id].last_stack)
            TRY(vec_push(list, (struct neighbour){stack_namer_function(stacks->namer, id),
                                                  edges[id].period}));
    vec_sort(list, compare_neighbours);
    return 0;
}

static const struct function *find_function(const struct call_stacks *stacks,
                                            const struct line_subject *subject)
{
    for (uint32_t id = 0; id < stack_namer_function_count(stacks->namer); id++) {
        const struct function *function = stack_namer_function(stacks->namer, id);
        if ((subject->function ? strcmp(function->name, subject->function) == 0
                               : function->is_unnamed) &&
            (!subject->binary || strcmp(function->binary, subject->binary) == 0) &&
            function->is_inlined == subject->is_inlined)
            return function;
    }
    return NULL;
}

int neighbourhood_find(const struct call_stacks *stacks, const struct line_subject *subject,
                       struct neighbourhood *neighbourhood)
{
    const struct function *function = find_function(stacks, subject);

    neighbourhood->centre = (struct neighbour){0};
    neighbourhood->self = neighbourhood->callers.count = neighbourhood->callees.count = 0;
    if (!function)
        return 0;

    uint32_t count = stack_namer_function_count(stacks->namer);
    AUTO_FREE struct edge *callers = mem_zeroed(count, sizeof(*callers));
    AUTO_FREE struct edge *callees = mem_zeroed(count, sizeof(*callees));
    struct edge centre = {0};
    if (!callers || !callees)
        return -ENOMEM;

    uint32_t id = function_id(function);
    vec_each(stack, &stacks->stacks) {
        const uint32_t *frames = stacks->frames.items + stack->start;
        for (uint32_t i = 1; i < stack->depth; i++) {
            if (frames[i] != id)
                continue;
            count_edge(&centre, stack);
            if (i > 1)
                count_edge(&callers[frames[i - 1]], stack);
            if (i + 1 < stack->depth)
                count_edge(&callees[frames[i + 1]], stack);
            else
                neighbourhood->self += stack->weight.period;
        }
    }
    neighbourhood->centre = (struct neighbour){function, centre.period};
    TRY(list_edges(stacks, callers, &neighbourhood->callers));
    return list_edges(stacks, callees, &neighbourhood->callees);
}

void neighbourhood_release(struct neighbourhood *neighbourhood)
{
    vec_release(&neighbourhood->callers);
    vec_release(&neighbourhood->callees);
}

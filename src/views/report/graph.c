/*
 * A node of an entry's graph is a set of tree nodes. Its children are the nodes that follow those,
 * grouped by step: down the tree when callers come first, and otherwise up it. Either way, stacks
 * that share a trunk walk it once.
 *
 * The graph has the stacks of the entry's own samples whole, and the others from their first
 * visit on. The visits hold its own stacks too, so that part is taken away again.
 */
#include "views/report/graph.h"

enum {
    RECENT_NODES = 1 << 14
};

/* Some of the stacks through a tree node. */
struct share {
    const struct tree_node *node;
    struct weight weight;
};

/* The shares of one step. */
struct graph_group {
    const struct step *step; /* set once it is known to be shown */
    uint32_t step_id;
    struct weight total;
    size_t count;
    struct share *members;
};

/* A graph node whose children are still to be made. */
struct pending {
    struct graph_node *node;
    const struct share *members;
    size_t count;
};

struct graph_builder {
    const struct graph_options *options;
    const struct intern_table *steps;
    uint64_t least_period;
    struct arena arena;
    struct tree own_stacks;
    VEC(struct report_frame) stack;
    VEC(struct share) candidates;
    uint32_t candidate_of_node[RECENT_NODES]; /* by hash: where it last was in `candidates` */
    VEC(struct graph_group) groups;
    VEC(struct pending) pending;
    uint32_t group_of_step[]; /* 1 + an index in `groups`, or 0 */
};

static void forget_graph(struct graph_builder *builder)
{
    arena_release(&builder->arena);
    tree_release(&builder->own_stacks);
    builder->candidates.count = 0;
    builder->pending.count = 0;
}

void graph_builder_free(struct graph_builder *builder)
{
    forget_graph(builder);
    vec_release(&builder->stack);
    vec_release(&builder->candidates);
    vec_release(&builder->groups);
    vec_release(&builder->pending);
    free(builder);
}

static struct weight negated(struct weight weight)
{
    return (struct weight){-weight.period, -weight.samples};
}

static int propose_callees(struct graph_builder *builder, const struct tree_node *node)
{
    for (const struct tree_node *child = node->first_child; child; child = child->next_sibling)
        TRY(vec_push(&builder->candidates, (struct share){child, child->total}));
    return 0;
}

/* Paths meet on the way up, and go on as one share. */
static int propose_caller(struct graph_builder *builder, const struct tree_node *node,
                          struct weight weight)
{
    if (!node || !node->parent)
        return 0;

    uint32_t *index = &builder->candidate_of_node[hash_u64((uintptr_t)node) % RECENT_NODES];
    if (*index < builder->candidates.count && builder->candidates.items[*index].node == node) {
        weight_add(&builder->candidates.items[*index].weight, weight);
        return 0;
    }
    *index = (uint32_t)builder->candidates.count;
    return vec_push(&builder->candidates, (struct share){node, weight});
}

static int start_upwards(struct graph_builder *builder, const struct entry *entry)
{
    for (const struct own_stack *stack = entry->own_stacks; stack; stack = stack->next) {
        const struct tree_node *visit = entry->visits ? stack->end : NULL;
        while (visit && visit->parent && visit->frame.site != entry->site_id)
            visit = visit->parent;
        TRY(propose_caller(builder, stack->end, stack->weight));
        TRY(propose_caller(builder, visit, negated(stack->weight)));
    }
    for (const struct tree_node *visit = entry->visits; visit; visit = visit->next_visit) {
        TRY(propose_caller(builder, visit, visit->total));
        TRY(propose_caller(builder, visit->outer_visit, negated(visit->total)));
    }
    return 0;
}

/* Going down, own stacks need a tree apart from the stacks of other entries. */
static int add_own_stack(struct graph_builder *builder, const struct entry *entry,
                         const struct own_stack *stack, struct tree_node *root)
{
    size_t count = 0;
    for (const struct tree_node *node = stack->end; node->parent; node = node->parent)
        count++;
    TRY(vec_reserve(&builder->stack, count));

    struct report_frame *frames = builder->stack.items;
    size_t visit = count;
    const struct tree_node *node = stack->end;
    for (size_t i = count; i--; node = node->parent) {
        frames[i] = node->frame;
        if (entry->visits && node->frame.site == entry->site_id)
            visit = i;
    }
    if (visit == 0)
        return 0;

    struct tree_path paths[] = {{root, frames, count, stack->weight},
                                {root, frames + visit, count - visit, negated(stack->weight)}};
    return tree_add(&builder->own_stacks, paths, COUNT_OF(paths));
}

/* Climbs from a group of stacks in step, so that their cache misses overlap. Returns the next. */
static const struct own_stack *prefetch_own_stacks(const struct own_stack *stack)
{
    const struct tree_node *nodes[GROUP_SIZE];
    size_t count = 0;

    for (; stack && count < GROUP_SIZE; stack = stack->next) {
        nodes[count++] = stack->end;
        prefetch_range(stack->end, sizeof(**nodes));
    }
    while (count) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            nodes[kept] = nodes[i]->parent;
            if (nodes[kept])
                prefetch_range(nodes[kept++], sizeof(**nodes));
        }
        count = kept;
    }
    return stack;
}

static int start_downwards(struct graph_builder *builder, const struct entry *entry)
{
    struct tree_node *own_root =
        TRY_MEMORY(arena_new(&builder->own_stacks.nodes, struct tree_node));

    for (const struct own_stack *stack = entry->own_stacks; stack;)
        for (const struct own_stack *end = prefetch_own_stacks(stack); stack != end;
             stack = stack->next)
            TRY(add_own_stack(builder, entry, stack, own_root));
    for (const struct tree_node *visit = entry->visits; visit; visit = visit->next_visit)
        if (!visit->outer_visit)
            TRY(vec_push(&builder->candidates, (struct share){visit, visit->total}));
    return propose_callees(builder, own_root);
}

static int group_candidates(struct graph_builder *builder, struct weight *total)
{
    builder->groups.count = 0;
    TRY(vec_reserve(&builder->groups, builder->candidates.count));
    vec_each(candidate, &builder->candidates) {
        uint32_t step = candidate->node->frame.step;
        uint32_t *number = &builder->group_of_step[step];
        if (!*number) {
            builder->groups.items[builder->groups.count++] = (struct graph_group){.step_id = step};
            *number = (uint32_t)builder->groups.count;
        }
        struct graph_group *group = &builder->groups.items[*number - 1];
        group->count++;
        weight_add(&group->total, candidate->weight);
        weight_add(total, candidate->weight);
    }
    return 0;
}

static bool is_shown(const struct graph_builder *builder, const struct graph_node *parent,
                     const struct graph_group *group)
{
    if (group->total.samples == 0)
        return false;
    if (builder->options->shape != GRAPH_FRACTAL)
        return group->total.period >= builder->least_period;
    return (double)group->total.period >=
           (double)parent->below.period * (builder->options->threshold / 100);
}

/* Leaves only the groups that are shown, each with its members. */
static int fill_groups(struct graph_builder *builder, const struct graph_node *parent)
{
    size_t kept = 0;

    vec_each(group, &builder->groups) {
        builder->group_of_step[group->step_id] = 0;
        if (!is_shown(builder, parent, group))
            continue;
        group->members =
            TRY_MEMORY(arena_array(&builder->arena, group->count, sizeof(*group->members)));
        group->count = 0;
        group->step = intern_at(builder->steps, group->step_id);
        builder->groups.items[kept++] = *group;
        builder->group_of_step[group->step_id] = (uint32_t)kept;
    }
    builder->groups.count = kept;

    vec_each(candidate, &builder->candidates) {
        uint32_t number = builder->group_of_step[candidate->node->frame.step];
        if (number) {
            struct graph_group *group = &builder->groups.items[number - 1];
            group->members[group->count++] = *candidate;
        }
    }
    vec_each(group, &builder->groups)
        builder->group_of_step[group->step_id] = 0;
    builder->candidates.count = 0;
    return 0;
}

/* Falling addresses, as in perf. It orders binaries by where they happen to lie in its memory. */
static int compare_steps(const void *left, const void *right)
{
    const struct step *a = ((const struct graph_group *)left)->step;
    const struct step *b = ((const struct graph_group *)right)->step;

    if (a->scope != b->scope)
        return strcmp(b->scope, a->scope);
    return a->address != b->address ? COMPARE(b->address, a->address) : strcmp(b->label, a->label);
}

static int compare_periods(const void *left, const void *right)
{
    const struct graph_group *a = left;
    const struct graph_group *b = right;
    return COMPARE(b->total.period, a->total.period) ?: compare_steps(left, right);
}

/* Makes the node's children from the candidates. */
static int add_children(struct graph_builder *builder, struct graph_node *node)
{
    enum graph_shape shape = builder->options->shape;

    TRY(group_candidates(builder, &node->below));
    TRY(fill_groups(builder, node));
    if (builder->groups.count == 0)
        return 0;
    vec_sort(&builder->groups,
             shape == GRAPH_TREE || shape == GRAPH_FRACTAL ? compare_periods : compare_steps);

    node->children =
        TRY_MEMORY(arena_array(&builder->arena, builder->groups.count, sizeof(*node->children)));
    vec_each(group, &builder->groups) {
        struct graph_node *child = &node->children[node->child_count++];
        *child = (struct graph_node){.step = group->step,
                                     .parent = node,
                                     .total = group->total,
                                     .site = group->members->node->frame.site};
        TRY(vec_push(&builder->pending, (struct pending){child, group->members, group->count}));
    }
    return 0;
}

int graph_build(struct graph_builder **reused, const struct frame_table *frames,
                const struct entry *entry, uint64_t least_period, struct graph_node *root)
{
    if (!*reused)
        *reused = TRY_MEMORY(
            mem_zeroed(1, sizeof(**reused) + intern_count(&frames->steps) * sizeof(uint32_t)));
    struct graph_builder *builder = *reused;
    bool downwards = frames->options->graph.order == ORDER_CALLER;

    builder->options = &frames->options->graph;
    builder->steps = &frames->steps;
    forget_graph(builder);
    builder->least_period = least_period;
    *root = (struct graph_node){0};
    TRY(downwards ? start_downwards(builder, entry) : start_upwards(builder, entry));
    TRY(add_children(builder, root));

    while (builder->pending.count) {
        struct pending next = builder->pending.items[--builder->pending.count];
        for (const struct share *share = next.members; share < next.members + next.count; share++)
            TRY(downwards ? propose_callees(builder, share->node)
                          : propose_caller(builder, share->node->parent, share->weight));
        TRY(add_children(builder, next.node));
    }
    return 0;
}

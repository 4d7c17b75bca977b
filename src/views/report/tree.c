#include "views/report/tree.h"

void tree_release(struct tree *tree)
{
    arena_release(&tree->nodes);
    map_release(&tree->later_children);
}

static int new_node(struct tree *tree, struct tree_node *parent, struct report_frame frame,
                    struct tree_node **node)
{
    *node = TRY_MEMORY(arena_new(&tree->nodes, struct tree_node));
    **node = (struct tree_node){.frame = frame, .parent = parent};
    return 0;
}

static uint64_t child_key(const struct tree_node *parent, struct report_frame frame)
{
    return hash_mix(hash_u64((uintptr_t)parent), (uint64_t)frame.site << 32 | frame.step);
}

static bool has_frame(const struct tree_node *node, struct report_frame frame)
{
    return node->frame.site == frame.site && node->frame.step == frame.step;
}

/* Should two keys collide, a node gets two children of one frame, which graphs sum. */
static int find_child(struct tree *tree, struct tree_node *parent, struct report_frame frame,
                      struct tree_node **child)
{
    if (!parent->first_child)
        TRY(new_node(tree, parent, frame, &parent->first_child));
    struct tree_node *first = *child = parent->first_child;
    if (has_frame(first, frame))
        return 0;

    uint64_t key = child_key(parent, frame);
    *child = map_get_pointer(&tree->later_children, key);
    if (*child && (*child)->parent == parent && has_frame(*child, frame))
        return 0;
    TRY(new_node(tree, parent, frame, child));
    (*child)->next_sibling = first->next_sibling;
    first->next_sibling = *child;
    return map_put_pointer(&tree->later_children, key, *child);
}

static void prefetch_child(const struct tree *tree, const struct tree_node *parent,
                           struct report_frame frame)
{
    const struct map *later = &tree->later_children;

    if (!parent->first_child)
        return;
    prefetch_range(parent->first_child, sizeof(*parent));
    if (later->slots)
        prefetch(&later->slots[hash_u64(child_key(parent, frame)) & (later->capacity - 1)]);
}

int tree_add(struct tree *tree, struct tree_path *paths, size_t count)
{
    struct tree_path *open[GROUP_SIZE];
    size_t open_count = 0;

    for (size_t i = 0; i < count; i++)
        if (paths[i].count)
            open[open_count++] = &paths[i];

    for (size_t depth = 0; open_count; depth++) {
        for (size_t i = 0; i < open_count; i++) {
            TRY(find_child(tree, open[i]->node, open[i]->frames[depth], &open[i]->node));
            prefetch_range(open[i]->node, sizeof(struct tree_node));
        }
        size_t kept = 0;
        for (size_t i = 0; i < open_count; i++) {
            struct tree_path *path = open[i];
            weight_add(&path->node->total, path->weight);
            path->node->height = MAX(path->node->height, (uint32_t)(path->count - depth));
            if (depth + 1 < path->count) {
                prefetch_child(tree, path->node, path->frames[depth + 1]);
                open[kept++] = path;
            }
        }
        open_count = kept;
    }
    return 0;
}

#include "views/report/tree.h"

void tree_release(struct tree *tree)
{
    arena_release(&tree->nodes);
    map_release(&tree->later_children);
}

static int new_node(struct tree *tree, struct tree_node *parent, const struct report_frame *frame,
                    struct tree_node **node)
{
    if (tree->count == UINT32_MAX)
        return failure(E2BIG, "the stacks hold too many distinct frames; lower --max-stack");
    *node = arena_new(&tree->nodes, struct tree_node);
    if (!*node)
        return -ENOMEM;
    **node = (struct tree_node){.frame = frame, .id = tree->count++, .parent = parent};
    return 0;
}

int tree_add_root(struct tree *tree, struct tree_node **root)
{
    return new_node(tree, NULL, NULL, root);
}

static int find_child(struct tree *tree, struct tree_node *parent, const struct report_frame *frame,
                      struct tree_node **child)
{
    if (!parent->first_child)
        TRY(new_node(tree, parent, frame, &parent->first_child));
    struct tree_node *first = *child = parent->first_child;
    if (first->frame == frame)
        return 0;

    uint64_t key = (uint64_t)parent->id << 32 | intern_id(frame);
    *child = map_get_pointer(&tree->later_children, key);
    if (*child)
        return 0;
    TRY(new_node(tree, parent, frame, child));
    (*child)->next_sibling = first->next_sibling;
    first->next_sibling = *child;
    return map_put_pointer(&tree->later_children, key, *child);
}

int tree_add(struct tree *tree, struct tree_node *root, const struct report_frame *const *frames,
             size_t count, struct weight weight, struct tree_node **end)
{
    struct tree_node *node = root;

    for (size_t i = 0; i < count; i++) {
        TRY(find_child(tree, node, frames[i], &node));
        weight_add(&node->total, weight);
        node->height = MAX(node->height, (uint32_t)(count - i));
    }
    if (end)
        *end = node;
    return 0;
}

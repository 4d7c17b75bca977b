/* Stacks, callers first, with their common beginnings shared. A zeroed tree is empty. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"
#include "views/report/frames.h"

struct tree_node {
    struct report_frame frame; /* of no meaning in a root, which has no parent */
    struct tree_node *first_child;
    struct weight total; /* of the stacks that end here or below */
    uint32_t height;     /* frames in the longest of them, from this one on */
    struct tree_node *parent;
    struct tree_node *next_sibling;

    /* Each node is a visit to an entry. */
    const struct tree_node *next_visit;
    union {
        struct own_stack *own_stack;         /* until visits are linked: the last that ended here */
        const struct tree_node *outer_visit; /* the nearest caller in the same entry */
    };
};

struct tree {
    struct arena nodes;        /* a root is a zeroed one */
    struct map later_children; /* by a hash of parent and frame; most nodes have only a first */
};

void tree_release(struct tree *tree);

/* A stack on its way into a tree. */
struct tree_path {
    struct tree_node *node; /* a root at first, and the stack's last node in the end */
    const struct report_frame *frames;
    size_t count;
    struct weight weight;
};

/* Adds up to GROUP_SIZE stacks. They go down in step, so that their cache misses overlap. */
MUST_CHECK int tree_add(struct tree *tree, struct tree_path *paths, size_t count);

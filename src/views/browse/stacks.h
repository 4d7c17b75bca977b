/*
 * The stacks of a listing's event, for the flame graph and for callers and
 * callees. No tree is built ahead: a frame's children are sorted out when it is first drawn.
 */
#pragma once

#include "profile/stack_sums.h"
#include "views/browse/listing.h"

struct call_frame {
    const struct function *function; /* NULL for the root and for a thread */
    const char *name;
    struct call_frame *parent;
    uint32_t depth; /* 0 for the root, 1 for a thread */
    struct weight total;
    uint64_t self;

    /* After call_frame_expand(): the heaviest first. */
    struct call_frame *children;
    uint32_t child_count;
    bool is_expanded;

    struct summed_stack **stacks;
    size_t stack_count;
};

struct call_stacks {
    struct stack_sums *sums;
    struct call_frame root;
    struct arena arena;
    uint32_t *child_of_label; /* scratch: 1 + an index among children, or 0 */
};

/* `member` is the event's place in the listing's section. */
MUST_CHECK int call_stacks_new(const struct listing *listing, size_t member,
                               struct call_stacks **stacks);
void call_stacks_free(struct call_stacks *stacks);
DEFINE_AUTO(call_stacks)

MUST_CHECK int call_frame_expand(struct call_stacks *stacks, struct call_frame *frame);

/* The period of the stacks that hold a function whose name matches. */
MUST_CHECK int call_stacks_search(const struct call_stacks *stacks, const char *search,
                                  uint64_t *period);

struct neighbour {
    const struct function *function;
    uint64_t period;
};

typedef VEC(struct neighbour) neighbours;

/* A stack counts once for each distinct neighbour, however often it recurses. */
struct neighbourhood {
    struct neighbour centre; /* its function is NULL if no stack holds it */
    uint64_t self;
    neighbours callers; /* both the heaviest first */
    neighbours callees;
};

MUST_CHECK int neighbourhood_find(const struct call_stacks *stacks,
                                  const struct line_subject *subject,
                                  struct neighbourhood *neighbourhood);

struct line_subject function_subject(const struct function *function);

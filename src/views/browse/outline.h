/* The lines of a listing: its entries, and as much of their call graphs as the user has opened. */
#pragma once

#include "views/browse/listing.h"

enum fold {
    FOLD_CLOSED = 1,
    FOLD_OPEN,
    FOLD_OPEN_DEEPLY,
};

/* The user's choices. They outlive a listing. */
struct arrangement {
    const char *search; /* only the entries that have this in them */
    bool by_self;       /* the hottest first, whatever the keys say */
    size_t member;      /* the event of a group that orders them */
    bool is_all_open;
    struct map folds; /* by the id of a line */
};

struct outline_line {
    uint64_t id; /* made of names, so the same line has it in every listing */
    const struct entry *entry;
    const struct graph_node *node; /* NULL on the entry's own line */
    uint64_t whole;                /* what the node's percentage is of */
    uint32_t depth;
    bool runs_on; /* it has all the samples of the line above, so it shows no value */
    bool can_open;
    bool is_open;
};

/* A zeroed one is empty. It serves one listing. */
struct outline {
    const struct listing *listing;
    const struct arrangement *arrangement;
    VEC(struct outline_line) lines;
    size_t entry_count;
    struct graph_builder *builder;
    struct map graphs; /* by entry */
    struct arena nodes;
    struct text scratch;
};

MUST_CHECK int outline_arrange(struct outline *outline, const struct listing *listing,
                               const struct arrangement *arrangement);
void outline_release(struct outline *outline);

/* Case matters only if `search` has a capital. */
bool search_matches(const char *search, const char *name);

/* A line's place in a list, for sorting with the hottest first. */
struct heat {
    uint64_t period;
    size_t index;
};

int compare_heat(const void *left, const void *right);

/* The entries of one event, or of a group of events that are shown side by side. */
#pragma once

#include "views/report/labels.h"
#include "views/report/source_shares.h"
#include "views/report/tree.h"

/* Who ran. As in a site, what no column shows is zero. */
struct entry_task {
    const char *comm;
    const char *thread_name; /* the last that the thread had */
    const char *process_name;
    int32_t tid;
    int32_t pid;
    int64_t cpu;
    const struct label *const *labels; /* comes last; see entry_task.h */
};

enum {
    WEIGHT_PARTS = 3 /* from TRAIT_WEIGHT on */
};

struct entry_sums {
    struct weight self;
    uint64_t with_children;
    uint64_t in_kernel;
    uint64_t in_user;
    uint64_t latency; /* periods, each over the number of threads that ran */
    uint64_t latency_with_children;
    uint64_t weights[WEIGHT_PARTS]; /* only if the layout has their means */
};

/* A stack of samples that fell in the entry itself. */
struct own_stack {
    struct own_stack *next;
    const struct entry *entry;
    const struct tree_node *end;
    struct weight weight;
};

/* Only the first event of a section has call graphs. */
struct entry {
    struct entry_sums *sums; /* one for each event */
    struct own_stack *own_stacks;
    const struct tree_node *visits; /* its nodes in the tree; none without children */
    union {
        struct entry *next_in_bucket; /* while summing */
        unsigned height;              /* then, in a hierarchy, the levels below it */
    };
    uint32_t graph_depth;
    uint32_t site_id;
    struct entry_key {
        const struct entry_task *task;
        const struct site *site;
    } key;
};

struct section_event {
    const struct event *event;
    struct weight total;
    uint64_t latency; /* likewise; 0 unless the profile has TRAIT_PARALLELISM */
};

/* What one worker has made of a run of the rows. A graph draws on the trees of all the parts. */
struct section_part {
    struct tree stacks;
    struct arena entries;
    struct arena own_stacks;
};

struct section {
    VEC(struct section_event) events; /* by rising index */
    VEC(const struct profile_row *) rows;
    VEC(struct entry *) entries;

    struct source_totals shares; /* of the first event, if the layout has such columns */

    struct intern_table tasks;
    VEC(struct section_part) parts;
    struct arena cut_rows; /* those that lost their callees */
};

void section_free(struct section *section);

/* The room after an entry, for its sums and its shares. */
static inline size_t entry_sums_size(const struct section *section, bool has_shares)
{
    return section->events.count * sizeof(struct entry_sums) +
           (has_shares ? sizeof(struct source_shares) : 0);
}

static inline struct source_shares *entry_shares(const struct section *section,
                                                 const struct entry *entry)
{
    return (struct source_shares *)(entry->sums + section->events.count);
}

/* NULL for a row of another section's event. */
struct section_event *section_member_of(const struct section *section,
                                        const struct profile_row *row);

/* Makes the entries, in no useful order. */
MUST_CHECK int section_sum(struct section *section, struct labeler *labeler);

/* A section is at the index of its first event. */
struct sections {
    struct section **items;
    size_t count;
};

MUST_CHECK int sections_divide(const struct profile *profile, enum report_grouping grouping,
                               struct sections *sections);
void sections_release(struct sections *sections);

/* Leaves out the events without samples, but for the first. */
MUST_CHECK int section_drop_empty_events(struct section *section, const struct session *session);

/* Makes the entries, in the order to show them. */
MUST_CHECK int section_prepare(struct section *section, struct labeler *labeler);

/* Its events, as in "group { cycles, instructions }". */
void section_add_name(const struct section *section, const struct header *header,
                      struct text *text);

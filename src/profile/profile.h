/*
 * A whole recording, summed: one row for each distinct event, thread, location and stack. The
 * report, the flame graph and the exports are built from this and never see a sample.
 */
#pragma once

#include "profile/traits.h"

enum profile_unit {
    UNIT_PERIOD,
    UNIT_WEIGHT, /* a sample counts for its weight, or for 1 without one */
    UNIT_BRANCH, /* each branch in a sample's branch stack is a sample, of period 1 */
};

/* What to tell apart beyond event and location. Leave off what no output needs. */
struct profile_options {
    bool stacks;
    bool lines;             /* they will be asked for, so debug information loads beside the pass */
    bool unnamed_addresses; /* of the frames without a symbol */
    bool threads;           /* otherwise only the name counts, and pid and tid are -1 */
    bool cpus;              /* otherwise cpu is -1 */
    bool named_only;        /* leave out the samples and branches that lack a symbol */
    bool times;             /* see profile_stack_times(); with UNIT_PERIOD, no TRAIT_TIME */
    bool finds_idle;        /* see idle.h */
    enum profile_unit unit;
    unsigned traits;           /* enum trait */
    uint64_t time_quantum;     /* not 0 with TRAIT_TIME */
    struct field_names fields; /* for TRAIT_FIELDS */

    /* Unless NULL, the workers show it the records that are no samples. */
    int (*see_record)(void *context, const struct delivery *delivery);
    void *context;
};

struct profile_row {
    const struct event *event; /* as it is shown */
    const struct thread_label *thread;
    struct location *location;              /* of the sample's own ip, or the branch's target */
    const unaligned_u64 *traits;            /* see profile_trait() */
    const uint32_t *stack;                  /* location ids, innermost first */
    const unaligned_u64 *unnamed_addresses; /* if asked for; in the order of the stack */
    uint32_t depth;                         /* 0 if the sample had no stack */
    bool is_cut;                            /* the stack lacks its outer frames */
    bool outran_copy;                       /* that is because its copy was too small */
    uint16_t recorded_event;                /* its index */
    int32_t cpu;
    enum wall_state state;
    uint64_t samples; /* 0 if it has only the earlier slices of time of waits */
    uint64_t period;
};

static inline void weight_add(struct weight *sum, struct weight more)
{
    sum->period += more.period;
    sum->samples += more.samples;
}

static inline struct weight weight_without(struct weight whole, struct weight part)
{
    return (struct weight){whole.period - part.period, whole.samples - part.samples};
}

static inline struct weight row_weight(const struct profile_row *row)
{
    return (struct weight){row->period, row->samples};
}

/* It refers to the session, which outlives it. */
struct profile {
    struct session *session;
    VEC(struct profile_row) rows; /* in the order of their first samples, for any --jobs */
    unsigned traits;
    struct intern_table strings;
    struct intern_table cgroups;
    struct profile_worker *workers; /* they hold the stacks */
};

/*
 * Runs the session. Symbols, and sources where session_shows_inlines(), have been looked up for
 * every location of every row by the time it returns.
 */
MUST_CHECK int profile_collect(struct session *session, const struct profile_options *options,
                               struct profile **profile);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile)

/* The steps of profile_collect(), for a caller that runs the session with the view itself. */
struct collector;
MUST_CHECK int collector_new(struct session *session, const struct profile_options *options,
                             struct collector **collector);
struct view *collector_view(struct collector *collector);
/* Yields what was delivered since the last call. No worker may be running. */
MUST_CHECK int collector_take(struct collector *collector, struct profile **profile);
void collector_free(struct collector *collector);
DEFINE_AUTO(collector)

/* One without rows. */
MUST_CHECK int profile_new(struct session *session, unsigned traits, struct profile **profile);

/* Looks up the names of all the session's locations. */
MUST_CHECK int profile_look_up_names(const struct profile *profile);

/* Where a row has it. `trait` is one that was asked for. */
static inline size_t profile_trait_place(const struct profile *profile, enum trait trait)
{
    return (size_t)__builtin_popcount(profile->traits & (trait - 1));
}

static inline uint64_t profile_trait(const struct profile *profile, const struct profile_row *row,
                                     enum trait trait)
{
    return row->traits[profile_trait_place(profile, trait)];
}

static inline struct location *profile_location(const struct profile *profile,
                                                const struct profile_row *row, enum trait trait)
{
    return session_location(profile->session, (uint32_t)profile_trait(profile, row, trait));
}

/* It needs TRAIT_WAKER. */
static inline const struct waker *profile_waker(const struct profile *profile,
                                                const struct profile_row *row)
{
    return intern_at(&profile->strings, (uint32_t)profile_trait(profile, row, TRAIT_WAKER));
}

/* 1 without TRAIT_PARALLELISM. */
static inline uint32_t profile_parallelism(const struct profile *profile,
                                           const struct profile_row *row)
{
    return profile->traits & TRAIT_PARALLELISM
               ? (uint32_t)profile_trait(profile, row, TRAIT_PARALLELISM)
               : 1;
}

/* The kind of core that the row's samples are from, or NULL. */
static inline const char *profile_core(const struct profile *profile, const struct profile_row *row)
{
    return session_header(profile->session)->events.items[row->recorded_event]->core;
}

/* There is one for each of the session's workers. tally_place() gives a moment's row. */
const struct stack_times *profile_stack_times(const struct profile *profile, unsigned worker);

/* NULL if the recording does not name it. It needs TRAIT_CGROUP. */
const char *profile_cgroup_path(const struct profile *profile, uint64_t id);

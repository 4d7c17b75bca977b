/*
 * Named stacks, summed over any number of recordings. Nothing here refers to a session, so each
 * can be freed before the next is opened.
 */
#pragma once

#include "profile/named_stack.h"

/* Events of two recordings are one if they have one name, or are like cycles and cycles:P. */
struct summed_event {
    const char *name;            /* in the first recording that has it */
    const char *core;            /* likewise; may be NULL */
    struct perf_event_attr attr; /* likewise */
    bool is_off_cpu;             /* one of the events of waits */
    bool is_bookkeeping;
    bool has_all_operations; /* of a trace, whose other events each have some of them */
    bool has_callers;
    uint64_t samples; /* may be 0 */
    uint64_t period;
};

static inline bool summed_event_counts_time(const struct summed_event *event)
{
    return event->is_off_cpu || attr_is_clock(&event->attr);
}

struct summed_stack {
    struct weight weight;
    uint32_t place; /* in `stacks`, plus one */
    /* The rest is the key. */
    uint32_t event;       /* an index of `events` */
    uint32_t thread;      /* for stack_sums_thread_name() */
    uint32_t depth;       /* at least 1, unless `hides_unnamed` */
    uint32_t functions[]; /* for stack_sums_function(); outermost first */
};

struct stack_sums {
    VEC(struct summed_event) events;   /* in the order of the headers */
    VEC(struct summed_stack *) stacks; /* in the order of their first samples, for any --jobs */

    /* For the profile that was added last. */
    VEC(uint32_t) event_places; /* in `events`, by the index in its header */
    VEC(uint32_t) row_places;   /* in `stacks`, by row */

    bool hides_unnamed; /* the caller's to set: only frames with a name are kept */
    bool marks_cores;   /* kinds of core that are kept apart are outermost frames of one event */
    struct stack_namer namer;
    struct intern_table event_names;
    struct intern_table thread_names;
    struct intern_table table;
};

MUST_CHECK int stack_sums_new(struct stack_sums **sums);
void stack_sums_free(struct stack_sums *sums);
DEFINE_AUTO(stack_sums)

/* The profile was collected with stacks. Threads of one name are summed. */
MUST_CHECK int stack_sums_add(struct stack_sums *sums, const struct profile *profile);

/* The same for some rows of a session's profile. Kinds of core get no frames. */
MUST_CHECK int stack_sums_add_rows(struct stack_sums *sums, const struct session *session,
                                   const struct profile_row *rows, size_t count);

/* Only matches the events, for a caller that sums in its own way. It sets `event_places`. */
MUST_CHECK int stack_sums_add_events(struct stack_sums *sums, const struct header *header);

/* Returns the failure for an event whose sum does not fit. */
MUST_CHECK int periods_overflow(const char *event);

/* The first that has samples worth showing, unless a later one has all of those. May be NULL. */
const struct summed_event *stack_sums_first_event(const struct stack_sums *sums);

/* The first that event_name_fit() finds best. */
MUST_CHECK int stack_sums_find_event(const struct stack_sums *sums, const char *name,
                                     const struct summed_event **found);

static inline const struct function *stack_sums_function(const struct stack_sums *sums, uint32_t id)
{
    return intern_at(&sums->namer.functions, id);
}

static inline uint32_t stack_sums_function_count(const struct stack_sums *sums)
{
    return intern_count(&sums->namer.functions);
}

/* As recorded. */
static inline const char *stack_sums_thread_name(const struct stack_sums *sums, uint32_t id)
{
    return intern_at(&sums->thread_names, id);
}

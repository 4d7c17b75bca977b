/* All that flame graphs are drawn from, gathered from one recording after another. */
#pragma once

#include "profile/stack_sums.h"
#include "profile/stack_times.h"
#include "views/flamegraph/cells.h"

/* How a recording sampled one of the source's events. */
struct flame_sampling {
    uint64_t samples;
    uint64_t interval; /* the nanoseconds that a sample of cycles stands for, or 0 */
    bool is_recorded;
};

struct flame_recording {
    char *name;
    bool is_old; /* a diff compares the others with these */
    struct time_span span;
    VEC(struct flame_sampling) samplings; /* see flame_source_sampling() */
};

/* One that was renamed is here once for each name. */
struct flame_thread {
    uint32_t recording;
    int32_t tid; /* -1 without times */
    int32_t pid;
    uint32_t name; /* for stack_sums_thread_name() */
};

/* What a function or a thread is called in a diff, where two names can stand for one thing. */
struct flame_alias {
    const char *name;
    const char *binary;
};

/* Indexes, rising, of what belongs to one event. A page draws each of maybe hundreds of events. */
struct flame_share {
    VEC(uint32_t) stacks;
    VEC(uint32_t) cells;
};

struct flame_source {
    bool has_times;
    bool is_diff;
    struct stack_sums *sums;
    VEC(struct flame_recording) recordings;
    VEC(struct flame_thread) threads; /* by recording, then tid */
    flame_cells cells;                /* in no order, and with repeats */

    /* Set by flame_source_finish(). */
    unsigned doublings;             /* of the shortest slice */
    VEC(struct flame_share) shares; /* by event */
    struct flame_alias *function_aliases;
    struct flame_alias *thread_aliases;
    struct intern_table alias_strings;
};

MUST_CHECK int flame_source_new(bool has_times, struct flame_source **source);
void flame_source_free(struct flame_source *source);
DEFINE_AUTO(flame_source)

/* Runs the session as the source needs it. */
MUST_CHECK int flame_source_collect(const struct flame_source *source, struct session *session,
                                    struct profile **profile);

/* Keeps no reference to the profile or its session. */
MUST_CHECK int flame_source_add(struct flame_source *source, const struct profile *profile,
                                const char *name, bool is_old);

/* After the last recording. */
MUST_CHECK int flame_source_finish(struct flame_source *source);

struct flame_sampling flame_source_sampling(const struct flame_source *source, size_t recording,
                                            const struct summed_event *event);

/* Whether it has samples, and was recorded on both sides of a diff. */
bool flame_source_can_draw(const struct flame_source *source, const struct summed_event *event);

/* The first such event that is not mere bookkeeping, or NULL. */
const struct summed_event *flame_source_first_event(const struct flame_source *source);

static inline const struct flame_share *flame_source_share(const struct flame_source *source,
                                                           const struct summed_event *event)
{
    return &source->shares.items[event - source->sums->events.items];
}

static inline const char *flame_source_thread_name(const struct flame_source *source, uint32_t id)
{
    return source->is_diff ? source->thread_aliases[id].name
                           : stack_sums_thread_name(source->sums, id);
}

static inline bool flame_cell_is_old(const struct flame_source *source,
                                     const struct flame_cell *cell)
{
    return source->recordings.items[source->threads.items[cell->thread].recording].is_old;
}

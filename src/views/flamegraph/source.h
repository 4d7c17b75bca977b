/* All that flame graphs are drawn from, gathered from one recording after another. */
#pragma once

#include "profile/stack_sums.h"
#include "profile/stack_times.h"
#include "views/flamegraph/code.h"

/* The samples of one stack, thread and slice of time. */
struct flame_cell {
    uint32_t stack; /* among those of the source's sums, or of a graph */
    uint32_t thread;
    uint64_t period;
    uint64_t samples : 56;
    uint64_t slice : 8; /* counted from 1 in each recording; 0 for samples without a time */
};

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
    uint64_t kept_samples;
    uint64_t lost_samples;
    VEC(struct flame_sampling) samplings; /* see flame_source_sampling() */
};

/* One that was renamed is here once for each name. */
struct flame_thread {
    uint32_t recording;
    int32_t tid; /* -1 without times */
    int32_t pid;
    uint32_t name;       /* for stack_sums_thread_name() */
    const char *process; /* its name; NULL without times */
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
    VEC(uint32_t) lines;
};

/* It starts zeroed. */
struct flame_source {
    bool has_times; /* the caller's to set */
    bool is_diff;
    struct stack_sums *sums;
    VEC(struct flame_recording) recordings;
    VEC(struct flame_thread) threads; /* by recording, then tid */
    VEC(struct flame_cell) cells;     /* in no order, and with repeats */
    struct flame_lines lines;         /* with times */
    struct flame_code code;
    struct arena process_names;

    /* Set by flame_source_finish(). */
    unsigned doublings;             /* of the shortest slice */
    VEC(struct flame_share) shares; /* by event */
    struct flame_alias *function_aliases;
    struct flame_alias *thread_aliases;
    struct intern_table alias_strings;
};

void flame_source_release(struct flame_source *source);

/* The profile has stacks, and times if the source does. No reference to it is kept. */
MUST_CHECK int flame_source_add(struct flame_source *source, const struct profile *profile,
                                const char *name, bool is_old);

/* After the last recording. */
MUST_CHECK int flame_source_finish(struct flame_source *source);

/* Sets the aliases of a diff. A renamed binary or thread is called "OLD → NEW". */
MUST_CHECK int flame_aliases_find(struct flame_source *source);

struct flame_sampling flame_source_sampling(const struct flame_source *source, size_t recording,
                                            const struct summed_event *event);

/* Whether it has samples, and was recorded on both sides of a diff. */
bool flame_source_can_draw(const struct flame_source *source, const struct summed_event *event);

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

/* What one graph shows. A page also has each event alone, so its sessions join no wall-time. */
struct flame_content {
    const struct summed_event *event;
    bool adds_waits; /* which makes it wall-time */
    bool hides_idle;
};

static inline bool flame_content_has(const struct flame_source *source,
                                     struct flame_content content, const struct summed_event *event)
{
    return event == content.event ||
           (content.adds_waits && event->is_off_cpu && flame_source_can_draw(source, event));
}

/* The period that a graph shows for samples of one of its events. */
static inline uint64_t flame_content_weigh(const struct flame_source *source,
                                           struct flame_content content,
                                           const struct summed_event *event, size_t recording,
                                           struct weight weight)
{
    return !content.adds_waits || summed_event_counts_time(event)
               ? weight.period
               : weight.samples * flame_source_sampling(source, recording, event).interval;
}

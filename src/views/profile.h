/*
 * A whole recording, summed: one row for each distinct event, thread, location and stack. The
 * report, the flame graph and the exports are built from this and never see a sample.
 */
#pragma once

#include "session/session.h"

/* What to tell apart beyond event and location. Leave off what no output needs. */
struct profile_options {
    bool stacks;
    bool unnamed_addresses; /* of the frames without a symbol */
    bool threads;           /* otherwise only the name counts, and pid and tid are -1 */
    bool cpus;              /* otherwise cpu is -1 */
    bool traces;            /* the printed fields of tracepoints */
};

struct profile_row {
    const struct event *event;
    const struct thread_label *thread;
    struct location *location;              /* of the sample's own ip */
    const char *trace;                      /* interned, if asked for */
    const uint32_t *stack;                  /* location ids, innermost first */
    const unaligned_u64 *unnamed_addresses; /* if asked for; in the order of the stack */
    uint32_t depth;                         /* 0 if the sample had no stack */
    bool is_cut;                            /* the stack went on beyond what was recorded */
    int32_t cpu;
    uint64_t samples;
    uint64_t period;
};

/* It refers to the session, which outlives it. */
struct profile {
    struct session *session;
    VEC(struct profile_row) rows; /* in the order of their first samples, for any --jobs */
    struct intern_table traces;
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

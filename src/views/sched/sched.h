/* The views of `perk sched`. Each runs the session. Lists are as they were typed, or NULL. */
#pragma once

#include "session/session.h"

struct sched_latency_options {
    const char *sort;
    bool keeps_threads_apart;
    bool has_one_cpu; /* so threads run unseen, and each wake-up starts a new wait */
};

MUST_CHECK int sched_latency(struct session *session, const struct sched_latency_options *options,
                             const struct sink *sink);

struct timehist_options {
    const char *pids;
    const char *tids;
    const char *cpus;
    const char *priorities;
    const char *times;
    bool only_sums;
    bool sums;
    bool only_idle;
    bool shows_stacks;
    bool shows_wakeups;
    bool shows_migrations;
    bool shows_cpus;
    bool shows_next;
    bool shows_state;
    bool shows_priority;
    bool shows_pre_migration;
};

MUST_CHECK int sched_timehist(struct session *session, const struct timehist_options *options,
                              const struct sink *sink);

struct sched_map_options {
    const char *cpus;
    const char *pids;
    const char *names;
    const char *coloured_cpus;
    const char *coloured_tids;
    bool has_colours; /* or else those two are only checked */
    bool is_verbose;
    bool matches_parts; /* of names */
    bool is_compact;
};

MUST_CHECK int sched_map(struct session *session, const struct sched_map_options *options,
                         const struct sink *sink);

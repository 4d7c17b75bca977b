/* Opens events on a set of CPUs, settling for less where the kernel or the hardware demands it. */
#pragma once

#include "base/notify.h"
#include "kernel/cpus.h"
#include "kernel/event_syntax.h"
#include "kernel/policy.h"
#include "kernel/uprobe_pins.h"

struct counter {
    int fd; /* -1 on a CPU where the event does not count */
    uint64_t id;
    uint32_t event;
    uint32_t cpu_index;
    int cpu;
    pid_t tid;     /* as its target gave it */
    bool is_on;    /* or will be at the exec; for a spare, if its twin is */
    bool is_spare; /* stays disabled while a twin counts in its place */
};

/*
 * One counter for each target, event and CPU, in that order. A uprobe's further sites come after a
 * target's last event, as if they were more events. Twins come last. A zeroed one is empty.
 */
struct counters {
    VEC(struct counter) list;
    size_t cpu_count;
    struct uprobe_pins pins;
};

struct counter_target {
    pid_t pid;                   /* with is_cgroup, the descriptor of a cgroup's folder */
    const struct cpu_list *cpus; /* can be just -1, for any */
    bool is_cgroup;
    bool needs_real_cycles;         /* cpu-clock will not do, since the count matters */
    const int *cgroup_fds;          /* NULL, or for each event a folder in place of `pid`, or -1 */
    const struct cpu_list *sampled; /* if set, the other `cpus` get only the event with `task` */
    const pid_t *tids; /* if set, a thread for each of `cpus`; one that has gone gets no counters */
};

/*
 * Leaves in `specs` what was really opened: cpu-clock for cycles without a PMU, user space only
 * for want of privilege, and what compromise_open() does. The first two get a note.
 * A further call adds a target with the same CPUs, and settles for nothing less. A failure adds
 * nothing.
 */
MUST_CHECK int counters_open(struct counters *counters, struct event_specs *specs,
                             struct counter_target target, const struct policy *policy,
                             const struct notifier *notifier);
void counters_release(struct counters *counters);

/* Of the first target. */
static inline const struct counter *counters_at(const struct counters *counters, size_t event,
                                                size_t cpu_index)
{
    return &counters->list.items[event * counters->cpu_count + cpu_index];
}

/* Leaves a spare disabled, as does the next. */
MUST_CHECK int counter_turn(struct counter *counter, bool is_on);
MUST_CHECK int counters_set_enabled(const struct counters *counters, bool is_enabled);

/* How many records found the ring full. It has PERF_FORMAT_LOST and no PERF_FORMAT_GROUP. */
MUST_CHECK int counter_read_lost(const struct counter *counter, uint64_t *lost);

/* The steps of counters_open(), for a caller that goes on without what it cannot open. */

struct counter_place {
    pid_t pid;
    int cpu;
    int group_fd;
    unsigned long flags;
    size_t site; /* below event_spec_site_count() */
};

/* Returns a close-on-exec descriptor, raising the limit on files if need be. Sets no message. */
MUST_CHECK int counter_open(struct event_spec *spec, struct counter_place place);
void counters_close_from(struct counters *counters, size_t first);

/*
 * The same, but it settles for less without a word, and leaves in `spec` what opened. That lacks
 * no more than it must: the precision of a P event, attr bits that the kernel is too old for, and
 * exclude_guest. After a failure the attr is as it was.
 */
MUST_CHECK int compromise_open(struct event_spec *spec, struct counter_place place);

/* Gives the counter its event's filter, if there is one. */
MUST_CHECK int counter_set_filter(int fd, const struct event_spec *spec);

/* Fills in the rest of a counter that has just been opened, and sets its filter. */
MUST_CHECK int counter_set_up(struct counter *counter, const struct event_spec *spec);

/* Does nothing with a descriptor of -1. */
MUST_CHECK int counter_set_enabled(int fd, bool is_enabled);

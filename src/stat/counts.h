/* The events of `stat` and their raw counts, whether from the kernel or from a file. */
#pragma once

#include "kernel/generic_events.h"
#include "kernel/target.h"
#include "kernel/uprobe_pins.h"
#include "stat/metrics/expression.h"

/* As the kernel's read() gives it. The times are in nanoseconds. */
struct count {
    uint64_t value;
    uint64_t enabled;
    uint64_t running;
};

/* What one event has counted in one place. */
struct reading {
    int cpu;    /* -1 for any */
    int thread; /* an index into the target's threads, or -1 */
    int fd;     /* -1 if there is no counter behind it */
    bool leads; /* its group, or is in none */
    struct count total;
    struct count reported; /* the total at the end of the previous interval */
    struct count latest;   /* of the run or interval that is being summed */
    uint64_t possible;     /* how much of its enabled time it could have run */
};

/* A further counter of a uprobe with several sites. It adds to a reading, and is in its group. */
struct site_counter {
    int fd;
    size_t reading;
};

#define NO_EVENT UINT32_MAX

/* How the figures that an event gets unasked are made. */
struct figure_plan {
    const struct ratio *ratios[2]; /* each may be NULL */
    struct expression formulas;    /* its events are indexes, or NO_EVENT */
    uint32_t results[2];
    uint32_t clock;
};

struct stat_event {
    struct event_spec *spec;
    struct generic_code meant;
    uint64_t kinds;     /* a bit for each kind of core on its line; all if it has no line */
    const char *cgroup; /* or NULL */
    bool is_narrowed;   /* to user space, for want of privilege */
    VEC(struct reading) readings; /* none if it is not supported */
    VEC(struct site_counter) sites;
    size_t owner; /* the index of the event on whose line it is summed */
    struct figure_plan plan;
    VEC(uint32_t) metrics; /* the instances that are shown on its line */
    bool serves_metric;
};

/* A zeroed one is empty. */
struct counts {
    VEC(struct stat_event) events;
    struct target target;
    struct uprobe_pins pins;
};

/* Adds an event for each of `specs`, which must outlive it. */
MUST_CHECK int counts_add_events(struct counts *counts, struct event_specs *specs);
void counts_release(struct counts *counts);

static inline bool stat_events_share_cgroup(const struct stat_event *a, const struct stat_event *b)
{
    return !strcmp(a->cgroup ?: "", b->cgroup ?: "");
}

static inline bool stat_event_is_per_core(const struct stat_event *event)
{
    return event->spec->terms.per_core == EVENT_ON;
}

/* A count times the scale is in the unit, which may be "". */
const char *display_unit(const struct event_spec *spec);
double display_scale(const struct event_spec *spec);

/* Whether a count of 0 may only mean that narrowing hid what the kernel did. */
bool stat_event_is_blind(const struct stat_event *event);

/* Adds an unlisted event for each kind that has none, to tell how long threads were there. */
MUST_CHECK int core_kinds_complete(struct event_specs *specs);

/* Sets the `possible` time of every reading, from the `latest` counts of all. */
MUST_CHECK int core_kinds_share_time(struct counts *counts);

/*
 * A meter is a list of events and, once it is open, their counters on a target.
 *
 * Threads: one at a time may use a meter, its counters and its rings, though not always the same
 * one. Two exceptions: while one waits or reads rings, others may make the calls of
 * <perk/counter.h> that are ioctls, and each ring may be read by a thread of its own.
 */
#ifndef PERK_METER_H
#define PERK_METER_H

#include <perk/sample.h>

#include <sys/types.h>

PERK_BEGIN_DECLARATIONS

struct perk_meter;

/* Starts with perk_meter_add(events), unless that is NULL. On failure *meter is NULL. */
PERK_API int perk_meter_new(const char *events, struct perk_meter **meter);

/* Closes its counters and unmaps its rings. Accepts NULL. */
PERK_API void perk_meter_free(struct perk_meter *meter);

/*
 * Adds events in perf's syntax, as in "{cycles,instructions}:u,page-faults". They start disabled,
 * are read with their times and ids, and a group is read in one step. Globs and hybrid CPUs can
 * make several events of one name. On failure nothing is added.
 *
 * An event with a period or freq term, as in "cpu-clock/period=100000/", takes samples with
 * PERF_SAMPLE_IDENTIFIER, IP, TID, TIME and CPU. With freq they have PERIOD too.
 */
PERK_API int perk_meter_add(struct perk_meter *meter, const char *events);

/* The event joins the group of the one before it. */
#define PERK_METER_JOIN_GROUP 1U

/* Adds an event with no defaults. Set attr->size first. `flags` is 0 or PERK_METER_JOIN_GROUP. */
PERK_API int perk_meter_add_attr(struct perk_meter *meter, const struct perf_event_attr *attr,
                                 unsigned flags);

/* Events are numbered from 0, in the order in which they were added. */
PERK_API size_t perk_meter_event_count(const struct perk_meter *meter);

/* NULL past the last event. Valid until the meter is opened or freed. */
PERK_API const char *perk_meter_event_name(const struct perk_meter *meter, size_t event);

/*
 * A count times *scale is in this unit, such as "Joules", or "". `scale` may be NULL. Returns NULL
 * past the last event.
 */
PERK_API const char *perk_meter_event_unit(const struct perk_meter *meter, size_t event,
                                           double *scale);

/*
 * `size` is sizeof(*attr); it fails with EINVAL if a field that is in use does not fit. Once the
 * meter is open, this is what the kernel accepted.
 */
PERK_API int perk_meter_get_attr(const struct perk_meter *meter, size_t event,
                                 struct perf_event_attr *attr, size_t size);

/* Replaces an event's attr, before the meter is opened. */
PERK_API int perk_meter_set_attr(struct perk_meter *meter, size_t event,
                                 const struct perf_event_attr *attr);

/*
 * Whom to measure. With nothing set, it is the calling thread. Threads that start later are
 * measured only if the attr has `inherit`.
 */
struct perk_target {
    size_t size;
    pid_t process;        /* all the threads that it has now */
    const pid_t *threads; /* or these; 0 is the calling thread */
    size_t thread_count;
    const char *cgroup; /* or all tasks in this one, by its name or its folder, as for -G */
    /* As in "0-3,8", or "all". Alone, all that runs there; else the tasks, while they do. */
    const char *cpus;
};

/*
 * Opens a counter for each event, thread and CPU, or none. A NULL target is the calling thread.
 * Descriptors are close-on-exec. An event gets no counter on a CPU that its PMU does not cover.
 *
 * If the user may not measure the kernel, an event that has no u or k modifier is narrowed to user
 * space, and its name then ends in u. An optional attr bit that the kernel lacks is dropped.
 */
PERK_API int perk_meter_open(struct perk_meter *meter, const struct perk_target *target);

/* These act on every counter. The members of a group start and stop at the same instant. */
PERK_API int perk_meter_enable(struct perk_meter *meter);
PERK_API int perk_meter_disable(struct perk_meter *meter);

/* Sets the values to 0. The kernel keeps the times. */
PERK_API int perk_meter_reset(struct perk_meter *meter);

/*
 * Stores each event's total over the threads and CPUs, with the id of its first counter. Fails
 * with ENOSPC if `capacity` is less than the number of events. One system call reads a whole group
 * if its leader has PERF_FORMAT_GROUP.
 */
PERK_API int perk_meter_read(struct perk_meter *meter, struct perk_count *counts, size_t capacity);

PERK_END_DECLARATIONS

#endif

/*
 * The rings of a recording, shared by all events. Each CPU has one that is drained, and also one
 * that runs backward if events overwrite, or else one that a flood of samples cannot fill.
 */
#pragma once

#include "kernel/counters.h"
#include "kernel/ring.h"
#include "record/flight/mirror.h"
#include "record/pump_layout.h"
#include "record/stage.h"

#include <poll.h>
#include <stdatomic.h>

/* A zeroed one is empty. */
struct buffers {
    struct ring *rings;  /* one for each CPU, and then any for side-band records */
    size_t count;        /* of CPUs */
    size_t forward_size; /* of each of the first; a CPU without samples may have none mapped */
    bool has_side_band_rings;
    const struct counters *counters;
    const struct event_specs *specs;
    VEC(struct mirror) mirrors;
    size_t backward_size; /* of them all */
    bool marks_gaps;
    size_t largest_sample;
    bool was_shrunk;             /* to fit the limit on locked memory */
    const struct cpu_list *part; /* if set, the only CPUs whose rings are waited for and drained */
    VEC(struct pollfd) polled;   /* starts with one for each ring */
    atomic_bool have_hung_up;    /* buffers_wait() has seen that all measured tasks are gone */
};

/*
 * With a `size` of 0, the rings are sized for `specs`, and shrink until the kernel takes them.
 * Backward ones are then to hold `window` nanoseconds, unless that is 0.
 */
MUST_CHECK int buffers_map(struct buffers *buffers, const struct counters *counters,
                           const struct event_specs *specs, uint64_t size, uint64_t window,
                           const struct policy *policy);
void buffers_release(struct buffers *buffers);

/*
 * Makes `part` a view of the rings of some CPUs, for another thread to wait for and drain. It owns
 * only `polled`.
 */
MUST_CHECK int buffers_view_part(const struct buffers *buffers, const struct cpu_list *cpus,
                                 struct buffers *part);

/* Waits until a ring wants draining or one of `others`, which may be -1, is readable. */
MUST_CHECK int buffers_wait(struct buffers *buffers, const int *others, size_t other_count,
                            int timeout_ms);

/* Passes on what the rings hold, as one round. */
MUST_CHECK int buffers_drain(struct buffers *buffers, struct stage *stage);

/* False if no ring has had enough records, in all, to have turned one away. */
bool buffers_may_have_filled(const struct buffers *buffers);

struct pump;

/*
 * From now on only the pump may wait for the buffers or drain them. It has a thread for each place
 * of the layout, and one for any other CPUs. The buffers and the layout outlive it.
 */
MUST_CHECK int pump_start(struct buffers *buffers, const struct pump_layout *layout,
                          struct pump **pump);

/* These stand in for buffers_wait() and buffers_drain(). */
MUST_CHECK int pump_wait(struct pump *pump, const int *others, size_t other_count, int timeout_ms);
MUST_CHECK int pump_drain(struct pump *pump, struct stage *stage);

/* Ends the threads. Draining still works. */
void pump_stop(struct pump *pump);

void pump_free(struct pump *pump);
DEFINE_AUTO(pump)

/* The rings of a recording, one for each CPU and shared by all events: mapping and draining. */
#pragma once

#include "format/writer.h"
#include "kernel/counters.h"
#include "kernel/ring.h"
#include "record/build_ids.h"

/* What has been drained. */
struct tally {
    uint64_t samples;
    uint64_t lost;
    uint64_t throttles;
    uint64_t first_time;
    uint64_t last_time;
};

/* A zeroed one is empty. */
struct buffers {
    struct ring *rings;
    size_t count;
    bool was_shrunk; /* to fit the limit on locked memory */
    struct tally tally;
};

/* With a `size` of 0, the rings are sized for `specs`, and shrink until the kernel takes them. */
MUST_CHECK int buffers_map(struct buffers *buffers, const struct counters *counters,
                           const struct event_specs *specs, uint64_t size,
                           const struct policy *policy);
void buffers_release(struct buffers *buffers);

/* Moves what the rings hold into the file, as one round. */
MUST_CHECK int buffers_drain(struct buffers *buffers, struct writer *writer,
                             struct build_ids *build_ids);

/* False if no ring has had enough records, in all, to have turned one away. */
bool buffers_may_have_filled(const struct buffers *buffers);

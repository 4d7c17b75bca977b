/* Opens, starts, stops and reads the counters behind a struct counts. */
#pragma once

#include "base/notify.h"
#include "stat/counts.h"

struct counting_options {
    pid_t command; /* what to measure if the target is empty */
    bool starts_at_exec;
    bool no_inherit;
    bool skips_denied_threads;
    bool explains_unsupported;
    const struct notifier *notifier;
};

/*
 * Replaces the readings. An event that the machine lacks gets none, and is no failure. Call
 * counting_close() afterwards, also if this fails.
 */
MUST_CHECK int counting_open(struct counts *counts, const struct counting_options *options);

/* Counters that start when the command is executed are not enabled before that. */
MUST_CHECK int counting_set_enabled(const struct counts *counts, bool is_enabled);
MUST_CHECK int counting_read(struct counts *counts);

/* Sets the count of each event that stands for `tool`, as measured over `elapsed`. */
void counting_set_tool(struct counts *counts, enum event_tool tool, uint64_t value,
                       uint64_t elapsed);

/* The readings stay. */
void counting_close(struct counts *counts);

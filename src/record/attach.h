/* Opens a recording's events on what it measures: a command, running threads, or whole CPUs. */
#pragma once

#include "format/encode.h"
#include "kernel/counters.h"
#include "record/recorder.h"

/*
 * Fills `counters`, and keeps the resolved `target` up to date. `command` is the process to measure
 * if the options name nothing else. Only events that wait for its exec start by themselves.
 */
MUST_CHECK int attach_open(struct counters *counters, struct target *target,
                           struct event_specs *specs, const struct record_options *options,
                           pid_t command, const struct policy *policy);

/* Enables the event that reports mappings and threads. */
MUST_CHECK int attach_start_tracking(const struct counters *counters,
                                     const struct event_specs *specs);

/* Adds records for what the options name, as it is now. Adds none for a command. */
MUST_CHECK int attach_encode_existing(struct text *out, const struct header *header,
                                      const struct target *target,
                                      const struct record_options *options);

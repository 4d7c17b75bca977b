/* perk's own filters: by event, time, CPU, thread, binary and symbol. */
#pragma once

#include "format/tracepoint/field_name.h"
#include "session/filter/lists.h"
#include "session/session.h"

/* The numbers are those that perf gives to plugins. */
enum mismatch {
    MISMATCH_BINARY = 1 << 0,
    MISMATCH_THREAD = 1 << 1,
    MISMATCH_SYMBOL = 1 << 3,
    MISMATCH_PARALLELISM = 1 << 4, /* but for this one */
    MISMATCH_SOCKET = 1 << 6,
};

struct selection;

/* Yields NULL if the options keep every sample. They outlive it. */
MUST_CHECK int selection_new(const struct selection_options *options, struct trace_formats *formats,
                             unsigned workers, struct selection **selection);
void selection_free(struct selection *selection);

/* For each event in turn, before its first sample and while no worker is running. */
MUST_CHECK int selection_add_event(struct selection *selection, const struct event *event);

/* At the end, since a pipe or a trace adds events: fails if the chosen one never came. */
MUST_CHECK int selection_check_event(const struct selection *selection);

/* Returns the MISMATCH_* bits of a sample. */
MUST_CHECK int selection_mismatches(struct selection *selection, unsigned worker,
                                    const struct delivery *delivery);

/* Returns 1 to deliver a sample and 0 to drop it. */
MUST_CHECK int selection_keeps(struct selection *selection, unsigned worker,
                               const struct delivery *delivery);

/*
 * Sets the period of a sample that is kept: to the field to weigh by, to the time that cycles stand
 * for in wall-time, or to the part of a wait that was chosen. That part's end becomes its time.
 */
void selection_weigh(const struct selection *selection, struct sample *sample);

/* Of a wait that was weighed, the last stretch in one range of times. `last` is its end. */
struct range selection_last_part(const struct selection *selection, struct wait_span wait);

/* As in perf, a listing shows the other records of the chosen CPUs alone. */
bool selection_lists_record(const struct selection *selection, const struct delivery *delivery);

bool selection_has_time(const struct selection *selection, uint64_t time);

const struct range_list *selection_times(const struct selection *selection);
struct sole_names selection_sole_names(const struct selection *selection);

/* The sum of the samples that were dropped for a mismatch alone. */
struct sample_sum selection_mismatched(const struct selection *selection,
                                       const struct event *event);

/* Drops the verdicts, as ids have changed, and settles the sums as sweep_end() says. */
MUST_CHECK int selection_sweep(struct selection *selection, double kept_share);

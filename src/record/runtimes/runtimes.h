/* The recorder's side of runtime.h: a stage that calls the hooks of every runtime. */
#pragma once

#include "record/runtimes/runtime.h"
#include "record/stage.h"

/* NULL stands for none, in every call but the last two. */
struct runtimes;

/* Yields NULL with --no-runtimes, and unless an event has --call-graph auto. */
MUST_CHECK int runtimes_open(const struct record_options *options, const struct event_specs *specs,
                             bool has_command, struct runtimes **runtimes);
void runtimes_free(struct runtimes *runtimes);
DEFINE_AUTO(runtimes)

/* For the command. It ends with NULL, and lasts as long as the runtimes. */
char *const *runtimes_environment(const struct runtimes *runtimes);

MUST_CHECK int runtimes_see_events(struct runtimes *runtimes, const struct event_specs *specs,
                                   struct counters *counters);

/* Goes in front of `*first`. */
void runtimes_insert(struct runtimes *runtimes, struct jit_files *files, struct stage **first);

MUST_CHECK int runtimes_end_recording(struct runtimes *runtimes);
void runtimes_report(struct runtimes *runtimes);

/* After runtimes_see_events(). */
bool runtimes_rewrite_stacks(const struct runtimes *runtimes);

/* These two are for the rewriter's thread. `records` gets what must come before the sample. */
MUST_CHECK int runtimes_rewrite_stack(struct runtimes *runtimes, const struct delivery *delivery,
                                      struct call_stack *stack, struct text *records);
MUST_CHECK int runtimes_follow_record(struct runtimes *runtimes, const struct record *record);

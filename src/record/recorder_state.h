/* The parts of a recorder, for the loops that drive one: the command's and the library's. */
#pragma once

#include "kernel/cpu_watch.h"
#include "record/drop_watch.h"
#include "record/flight/control.h"
#include "record/flight/triggers.h"
#include "record/keep/watcher.h"
#include "record/losses.h"
#include "record/priority.h"
#include "record/pump.h"
#include "record/remapper.h"
#include "record/rewrite/rewriter.h"
#include "record/trace/aux_areas.h"
#include "record/workload.h"

enum {
    SIGNAL_PATIENCE_MS = 1000 /* for a command that has had a signal, before SIGTERM */
};

struct recorder {
    const struct record_options *options;
    int signal_fd;
    bool is_embedded; /* its callers are a program's own threads, whose priority stays as it is */
    struct policy policy;
    struct event_specs specs;
    struct workload workload;
    struct priority priority; /* of the thread that prepares and releases it */
    struct target target;
    uint64_t enable_time; /* by CLOCK_MONOTONIC, while -D holds sampling back */
    bool has_ended_by_itself;
    bool was_signalled;
    bool counts_waits; /* for --off-cpu, and its event is enabled */
    struct counters counters;
    struct buffers buffers;
    struct pump *pump; /* or NULL */
    struct remapper remapper;
    struct drop_watch drop_watch;
    struct cpu_watch cpu_watch;
    struct aux_areas aux_areas;
    struct losses losses;
    struct header header; /* of what reaches the destination */
    struct stage *first_stage;
    struct rewriter *rewriter; /* or NULL */
    struct watcher *watcher;
    enum keeping keeping;
    struct destination destination;
    struct triggers triggers;
    struct control control;
    bool was_told_to_stop;
};

static inline struct recorder recorder_for(const struct record_options *options, int signal_fd)
{
    return (struct recorder){.options = options,
                             .signal_fd = signal_fd,
                             .triggers = TRIGGERS_NONE,
                             .control = CONTROL_NONE};
}

/* Everything that can fail without a trace: the command has not run, and no file is replaced. */
MUST_CHECK int recorder_prepare(struct recorder *recorder, char *const *command);
void recorder_release(struct recorder *recorder);

/* In its place, without a destination or a rewriter. recorder_begin() is left to the caller. */
MUST_CHECK int recorder_prepare_live(struct recorder *recorder, char *const *command,
                                     struct stage *last_stage, struct held_files *held);

/* Describes what is there already, and enables the events that wait for no exec. */
MUST_CHECK int recorder_begin(struct recorder *recorder);

/* At the end, says what the kernel did not measure. */
MUST_CHECK int recorder_report_omissions(struct recorder *recorder);

/* Whether a signal has come, or what is measured has ended. */
bool recorder_should_stop(struct recorder *recorder);

/* For --off-cpu, once the events are enabled: threads that are blocked count from now. */
MUST_CHECK int recorder_begin_waits(struct recorder *recorder);
MUST_CHECK int recorder_end_waits(struct recorder *recorder);

/* How long to wait for the rings before draining them anyway. */
int recorder_patience_ms(const struct recorder *recorder);

/* As buffers_wait() and buffers_drain(), but through the pump if there is one. */
MUST_CHECK int recorder_wait(struct recorder *recorder, const int *others, size_t other_count,
                             int timeout_ms);
MUST_CHECK int recorder_drain_rings(struct recorder *recorder);

/* Also prunes what is kept in memory. */
MUST_CHECK int recorder_drain(struct recorder *recorder);

/* Brings everything up to now to the destination, for a file that is about to be completed. */
MUST_CHECK int recorder_gather(struct recorder *recorder);

/* Completes a file, named `path` or else with a timestamp. Returns 1, or 0 if no sample is due. */
MUST_CHECK int recorder_switch(struct recorder *recorder, const char *path);

/* Answers the triggers that have fired, and one command of --control. */
MUST_CHECK int recorder_serve_requests(struct recorder *recorder);

/* The parts of a recorder. recorder_setup.c puts them together, and recorder.c drives them. */
#pragma once

#include "base/background.h"
#include "kernel/cpu_watch.h"
#include "record/describe/existing.h"
#include "record/destination.h"
#include "record/flight/requests.h"
#include "record/keep/watcher.h"
#include "record/priority.h"
#include "record/rewrite/rewriter.h"
#include "record/round_queue.h"
#include "record/runtimes/runtimes.h"
#include "record/trace/trace.h"
#include "record/workload.h"

/* A zeroed one can be released. */
struct remapper {
    struct stage stage;
    const struct header *header;
    const struct notifier *notifier;
    struct map processes; /* by pid, what is known of it */
    VEC(uint32_t) exits;  /* in this round */
    struct kernel_maps kernel;
    uint64_t round_start; /* the latest time of the rounds before this */
    uint64_t previous_time;
    uint64_t latest_time;
    uint64_t gap_start;       /* 0 if this round has none */
    uint64_t ended_gap_start; /* that of the round that has just ended */
    bool has_had_gap;
    bool has_strangers;
};

/* Goes in front of `*first`, and must stay the first: it takes out each RECORD_SIDE_BAND_GAP. */
void remapper_insert(struct remapper *remapper, const struct header *header,
                     const struct notifier *notifier, struct stage **first);
void remapper_release(struct remapper *remapper);

struct recorder {
    const struct record_options *options;
    int signal_fd;
    struct background thread; /* after recorder_start(); its outcome is the recording's */
    int ended_fd;

    pthread_mutex_t lock; /* for the rest; waiting for the rings needs none */
    struct policy policy;
    struct event_specs specs;
    struct workload workload;
    struct priority priority; /* of the thread that prepares and releases it */
    struct target target;
    uint64_t enable_time; /* by CLOCK_MONOTONIC, while -D holds sampling back */
    bool is_sampling;
    bool ends_command; /* the recording has ended first, and not by a signal */
    struct record_result result;
    bool counts_waits; /* for --off-cpu, and its event is enabled */
    struct counters counters;
    struct buffers buffers;
    struct pump_layout pump_layout;
    struct pump *pump; /* or NULL */
    struct remapper remapper;
    struct cpu_watch cpu_watch;
    struct aux_areas aux_areas;
    struct map losses; /* by the counter's id, how many a file has been told of */
    uint64_t total_lost;
    struct header header; /* of what reaches the destination */
    struct stage *first_stage;
    struct rewriter *rewriter; /* or NULL */
    struct runtimes *runtimes; /* likewise */
    struct watcher *watcher;
    enum keeping keeping;
    struct destination destination; /* the last stage, unless it is live */
    struct round_queue queue;       /* if it is */
    struct held_files held;         /* likewise */
    struct triggers triggers;
    struct control control;
    bool was_told_to_stop;
};

/* If it has been started and still runs. */
void recorder_end_command(struct recorder *recorder, unsigned patience_ms);

/* By the clock of the events, which with --off-cpu is one that can be read. */
uint64_t recorder_now(const struct recorder *recorder);

/* For --off-cpu, once the events are enabled: threads that are blocked count from now. */
MUST_CHECK int recorder_begin_waits(struct recorder *recorder);
MUST_CHECK int recorder_end_waits(struct recorder *recorder);

/* As buffers_drain(), but through the pump if there is one. */
MUST_CHECK int recorder_drain_rings(struct recorder *recorder);

/* Also prunes what is kept in memory. */
MUST_CHECK int recorder_drain(struct recorder *recorder);

/* Brings everything up to now to the destination, for a file that is about to be completed. */
MUST_CHECK int recorder_gather(struct recorder *recorder);

/* Completes a file, named `path` or else with a timestamp. Returns 1, or 0 if no sample is due. */
MUST_CHECK int recorder_switch(struct recorder *recorder, const char *path);

/* Answers the triggers that have fired, and one command of --control. */
MUST_CHECK int recorder_serve_requests(struct recorder *recorder);

/* Fills `counters`, and keeps `target` up to date. Only events that wait for an exec start. */
MUST_CHECK int attach_open(struct recorder *recorder);

/* Adds records for what the options name, as it is now. Adds none for a command. */
MUST_CHECK int attach_encode_existing(const struct recorder *recorder, struct text *out);

/*
 * Gives `stage` a record for each counter that has lost more since the last call. A ring reports a
 * loss only with its next record, so the last loss shows only here.
 */
MUST_CHECK int losses_add(struct recorder *recorder, struct stage *stage);
void losses_report(const struct record_tally *tally, const struct buffers *buffers,
                   const struct notifier *notifier);

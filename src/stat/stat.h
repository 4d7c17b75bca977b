/* `stat`: counts events while a command runs, or in a target, and prints the counts. */
#pragma once

#include "base/file.h"
#include "base/notify.h"
#include "stat/layout.h"
#include "stat/metrics/metrics.h"

#define STAT_FOREVER UINT64_MAX

/* Times are in nanoseconds. A zeroed member asks for nothing. */
struct stat_options {
    struct event_specs events; /* opening them can change them */
    struct target_options target;
    struct stat_style style;
    struct metric_options metric_options;
    struct metrics metrics; /* as stat_add_metrics() leaves them */

    uint64_t repeats; /* or STAT_FOREVER, which prints after each run */
    uint64_t interval;
    uint64_t interval_count;
    uint64_t delay; /* or STAT_FOREVER: until `control` enables the events */
    uint64_t timeout;
    const char *control;     /* as for control_open() */
    unsigned cache_level;    /* for SPLIT_CACHE; the last */
    bool counts_each_cgroup; /* with every event */
    bool summary;            /* after the intervals */
    bool freezes_in_smi;
    bool no_inherit;
    bool sync;
    bool verbose;
    const char *before_run; /* these two are shell commands */
    const char *after_run;

    const char *recording;     /* the perf.data to write, for one run only; "-" prints nothing */
    char *const *command_line; /* for its header */

    const struct sink *sink; /* NULL prints nothing */
    const struct notifier *notifier;
};

/* Adds perf's default events if `specs` is empty, and then those for `detail` times -d. */
MUST_CHECK int stat_complete_events(struct event_specs *specs, unsigned detail);

/*
 * Adds the events of the metrics that were asked for. If none was, it takes the common ratios that
 * the events give. `counts_cpus` tells them that the target will be whole CPUs.
 */
MUST_CHECK int stat_add_metrics(struct stat_options *options, bool counts_cpus);

/* Of an event that several PMUs have, keeps only that of `pmu`, if it is one of them. */
MUST_CHECK int stat_keep_pmu(struct event_specs *specs, const char *pmu);

/*
 * `command` ends with NULL and may be empty. A signal at `signal_fd`, a signalfd or -1, is passed
 * on to the command and makes the current run the last. `wait_status` is that of the command's last
 * run, or 0 if the timeout ended it. Without a command, it has the signal that stopped the
 * counting.
 */
MUST_CHECK int stat_run(struct stat_options *options, char *const *command, int signal_fd,
                        int *wait_status);

/*
 * Prints what `stat record` wrote. It takes the style, the metric options, the sink and the
 * notifier. SPLIT_NONE leaves the split to the file, and asking for no metric leaves those to it.
 */
MUST_CHECK int stat_report(const char *path, bool is_strict, const struct stat_options *options);

/* For `script`: whether `stat record` wrote this, and a line for each counter in each round. */
struct reader;
bool stat_is_recorded_in(const struct reader *reader);
MUST_CHECK int stat_list_counters(struct reader *reader, bool is_strict, const struct sink *sink,
                                  const struct notifier *notifier);

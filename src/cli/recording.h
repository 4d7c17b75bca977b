/* What all commands that record have in common: flags, signals and the exit status. */
#pragma once

#include "base/error.h"
#include "cli/flags.h"
#include "kernel/target.h"
#include "record/recorder.h"
#include "session/session.h"

#include <signal.h>

/*
 * The options of these groups, and the field of the store_ functions, are a struct record_options,
 * which the command releases.
 */
extern const struct flag sampling_flags[]; /* -e, -F, -c, -m and so on */
extern const struct flag stack_flags[];    /* --call-graph and --off-cpu, but not -g */
extern const struct flag sample_flags[];   /* what samples hold, and the records beside them */
int store_call_graph(void *field, struct flag_use use);
int store_event_filter(void *field, struct flag_use use);
int store_ring_sizes(void *field, struct flag_use use);
void recording_options_release(struct record_options *options);

/*
 * Records `command` until it exits, or until Ctrl-C, SIGTERM or SIGHUP. Signals work as usual again
 * afterwards. Notes go to the console unless the options name a notifier.
 */
MUST_CHECK int recording_run(struct record_options *options, char *const *command,
                             struct record_result *result);

/*
 * What a command's run() returns after recording_run() and its own work gave `outcome`: the
 * failure, or else the recorded command's exit status, or 128 plus the signal that ended it.
 */
int recording_exit_status(int outcome, const struct record_result *result);

/* Runs the session and shows the outcome. A view ends the run early by failing with ECANCELED. */
typedef int session_user(struct session *session, void *context);

/*
 * Gives `use` a session: of `reading->input` if there is one, or else a live one, which gets every
 * record and loss until the command or the target ends, or Ctrl-C comes. The command starts only
 * once the session runs, and is ended when `use` returns. -ECANCELED from `use` counts as success.
 * Returns what a command's run() returns.
 */
MUST_CHECK int recording_watch(struct record_options *options, struct session_options *reading,
                               char *const *command, session_user *use, void *context);

/* Into a uint64_t: milliseconds, or RECORD_NO_START for -1. */
int store_start_delay(void *field, struct flag_use use);

/* Into a uint64_t, for SCHED_FIFO. */
int store_priority(void *field, struct flag_use use);

/* Into an unsigned. */
int store_compression_level(void *field, struct flag_use use);

#define COMPRESSION_FLAG(offset)                                                        \
    {                                                                                   \
        'z', "compression-level", VALUE_ATTACHED, "N", store_compression_level, offset, \
            "compress with zstd, from 1 (the default and fastest) to 22"                \
    }

/* For want of -o: "-" if standard output is a pipe, which a note then says, or else `path`. */
const char *output_default(const char *path);

/*
 * Where a session of its own helps, forks and returns only in the child, with `leaves_session` set.
 * The parent stays in the shell's job: it passes signals on, and ends as the child does. No thread
 * runs yet, and signals are held.
 */
void own_session_arrange(struct record_options *options);

/* Ctrl-C, SIGTERM and SIGHUP arrive at a descriptor while a command measures. */
struct held_signals {
    int fd; /* a signalfd */
    sigset_t held;
    sigset_t previous;
};

MUST_CHECK int signals_hold(struct held_signals *signals);

/* Signals work as usual again. Those still pending were meant for the measurement, and are lost. */
void signals_release(struct held_signals *signals);

/* A shell stops a script at Ctrl-C only if the child died of the signal. */
void signals_die_of(int signal_number);

/* Their options are a struct target_options, which the command releases. */
extern const struct flag target_flags[];

/* Says on the console if one of the flags overrides another. */
void target_flags_note_overrides(const struct target_options *options);

/* For -b and -j, into PERF_SAMPLE_BRANCH_ bits. */
int store_branches(void *field, struct flag_use use);

/* With no command and no target, takes the whole machine. */
void target_flags_default_to_machine(struct target_options *target, char *const *command);

/* What all commands that record have in common: flags, signals and the exit status. */
#pragma once

#include "cli/flags.h"
#include "record/recorder.h"

/*
 * The options of these groups, and the field of store_call_graph(), are a struct record_options,
 * which the command releases.
 */
extern const struct flag sampling_flags[]; /* -e, -F, -c, -m and so on */
extern const struct flag stack_flags[];    /* --call-graph and --off-cpu, but not -g */
int store_call_graph(void *field, struct flag_use use);
void recording_options_release(struct record_options *options);

/*
 * Records `command` until it exits, or until Ctrl-C, SIGTERM or SIGHUP. Signals work as usual again
 * afterwards. Notes go to the console unless the options name a notifier.
 */
MUST_CHECK int recording_run(const struct record_options *options, char *const *command,
                             struct record_result *result);

/*
 * What a command's run() returns after recording_run() and its own work gave `outcome`: the
 * failure, or else the recorded command's exit status, or 128 plus the signal that ended it.
 */
int recording_exit_status(int outcome, const struct record_result *result);

/*
 * For a command that is `record` with events of its own. Its options start with record's, its
 * syntax is RECORD_SYNTAX(), and its run() calls record_command_run() or record_every_hit().
 */
#pragma once

#include "cli/command.h"
#include "cli/recording.h"

struct record_command_options {
    struct record_options record; /* first, as the shared groups of flags expect */
    bool wants_stacks;
    bool has_chosen_inherit;
    bool is_dry_run;
};

extern const struct flag record_flags[], flight_flags[], tuning_flags[];

/* clang-format off */
#define RECORD_FLAG_GROUPS \
    {sampling_flags, 0}, {stack_flags, 0}, {record_flags, 0}, \
    {target_flags, offsetof(struct record_options, target)}, \
    {flight_flags, offsetof(struct record_options, flight)}, {sample_flags, 0}, {tuning_flags, 0}
#define RECORD_UNSUPPORTED_FLAGS \
    "--aux-sample --clang-opt --clang-path --debuginfod --group --setup-filter --vmlinux"

/* Takes the command's own groups, whose flags hide those of `record` that are spelled alike. */
#define RECORD_SYNTAX(...) \
    {(const struct flag_group[]){__VA_ARGS__, RECORD_FLAG_GROUPS, {0}}, \
     RECORD_UNSUPPORTED_FLAGS, .stop_at_first_word = true}
/* clang-format on */

/* Adds the command's events, and refuses what defeats them. -g and -t have had their effect. */
typedef int record_planner(const struct invocation *invocation);

/* Both return what a command's run() returns. `plan` may be NULL. */
int record_command_run(const struct invocation *invocation, record_planner *plan);

/* For events that are read in pairs. With no command and no target, takes the whole machine. */
int record_every_hit(const struct invocation *invocation, record_planner *plan);
void record_every_hit_help(struct text *help);

void record_command_release(void *options);

/* For a command that adds flags to those of `record`. Its options start with record's. */
#pragma once

#include "cli/command.h"
#include "cli/recording.h"

struct record_command_options {
    struct record_options record; /* first, as the shared groups of flags expect */
    bool wants_stacks;
    bool has_chosen_inherit;
    bool is_dry_run;
    bool quiet;
};

extern const struct flag record_flags[], flight_flags[], tuning_flags[];

/* clang-format off */
#define RECORD_FLAG_GROUPS \
    {sampling_flags, 0}, {stack_flags, 0}, {record_flags, 0}, \
    {target_flags, offsetof(struct record_options, target)}, \
    {flight_flags, offsetof(struct record_options, flight)}, {sample_flags, 0}, {tuning_flags, 0}
#define RECORD_UNSUPPORTED_FLAGS \
    "--aux-sample --clang-opt --clang-path --debuginfod --group --setup-filter --vmlinux"
/* clang-format on */

void record_command_release(void *options);

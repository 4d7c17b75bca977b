#include "cli/command.h"

extern const struct command c2c_record_command, c2c_report_command;

const struct command c2c_command = {
    .name = "c2c",
    .summary = "Find the cache lines that CPUs take from each other",
    .usage = "SUBCOMMAND [FLAGS]",
    .subcommands = (const struct command *const[]){&c2c_record_command, &c2c_report_command, NULL},
};

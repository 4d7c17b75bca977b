#include "cli/command.h"

extern const struct command mem_record_command, mem_report_command;

const struct command mem_command = {
    .name = "mem",
    .summary = "Show where loads and stores were served from, and how long they took",
    .usage = "SUBCOMMAND [FLAGS]",
    .subcommands = (const struct command *const[]){&mem_record_command, &mem_report_command, NULL},
};

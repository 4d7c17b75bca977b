#include "cli/command.h"

const struct command mem_report_command = {.name = "mem report", .summary = "", .usage = ""};

#include "cli/command.h"

const struct command c2c_report_command = {.name = "c2c report", .summary = "", .usage = ""};

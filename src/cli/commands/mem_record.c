#include "cli/command.h"

const struct command mem_record_command = {.name = "mem record", .summary = "", .usage = ""};
const struct command c2c_record_command = {.name = "c2c record", .summary = "", .usage = ""};

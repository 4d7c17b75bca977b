/* What `mem record` and `mem report` share. */
#pragma once

#include "cli/command.h"
#include "record/memory_events.h"

extern const struct command mem_record_command, mem_report_command;

/* Stores a list of "load" and "store" in an unsigned, as enum memory_operations. */
int store_memory_operations(void *field, struct flag_use use);

/* The fields that describe a branch. */
#pragma once

#include "views/script/fields.h"

field_printer print_flags;
field_printer print_address;
field_printer print_synthetic;
field_printer print_branch_target;

/* Prints a RECORD_AUXTRACE_ERROR. */
void print_trace_error(const struct record *record, struct text *output);

/* The text of __print_flags(), __print_hex() and the kernel's other helpers. */
#pragma once

#include "format/tracepoint/expression.h"

/* For a node from TRACE_FLAGS on. */
void trace_add_helper(const struct trace_node *node, struct trace_evaluation *state,
                      struct text *output);

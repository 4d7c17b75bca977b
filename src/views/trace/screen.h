/* libtraceevent trusts a format, and crashes on some damaged ones. This looks for that damage. */
#pragma once

#include "format/tracing_data.h"

/* How much of the text to give it: all, or without the print format, so that it lists the fields.
 */
size_t trace_format_safe_size(const struct tracepoint_format *format);

/* Address filters for a hardware trace, from perf's syntax with symbols to the kernel's. */
#pragma once

#include "base/text.h"

/* `text` is one or more of "filter|start|stop|tracestop START [/ SIZE_OR_END] [@ FILE]". */
MUST_CHECK int address_filter_resolve(const char *text, struct text *resolved);

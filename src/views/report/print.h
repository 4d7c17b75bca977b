/* Prints a section: its heading, then its entries and their graphs, which workers format. */
#pragma once

#include "views/report/layout.h"

/* `output` goes out first, and may be left with text for the caller to flush. */
MUST_CHECK int print_section(const struct section *section, const struct layout *layout,
                             const struct frame_table *frames, struct text *output,
                             const struct sink *sink);

/* Sorts a section's entries by a layout's keys. */
#pragma once

#include "views/report/layout.h"

MUST_CHECK int order_entries(const struct layout *layout, struct section *section,
                             unsigned workers);

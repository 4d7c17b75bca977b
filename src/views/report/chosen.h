/* How a report shows that samples were selected. */
#pragma once

#include "views/report/layout.h"

/* Moves each column for which one name was chosen into `heading`, unless no key would be left. */
MUST_CHECK int chosen_hide_columns(const struct session *session, struct layout *layout,
                                   struct text *heading);

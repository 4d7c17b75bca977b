/* One recording of a diff, summed into a report's entries. */
#pragma once

#include "views/diff/diff.h"
#include "views/report/layout.h"
#include "views/report/sections.h"

struct diff_side {
    struct session *session;
    struct profile *profile;
    char *keys;
    struct report_options options;
    struct layout layout; /* it shows the keys alone */
    struct labeler labeler;
    struct sections sections; /* one for each event */
};

static inline const char *diff_side_path(const struct diff_side *side)
{
    return session_options(side->session)->input;
}

/* Draws a profile as one self-contained file: an interactive page, or a picture. */
#pragma once

#include "views/profile.h"

struct flamegraph_options {
    const char *title;
    const struct event *event;   /* the one to draw */
    const struct event *blocked; /* drawn together with it, or NULL */
    bool offers_other_events;    /* the page also holds the others that have samples */
};

/* The event of blocked time, if it has samples and `running` can be added to it. Otherwise NULL. */
const struct event *flamegraph_find_blocked_time(const struct profile *profile,
                                                 const struct event *running);

/* The profile was collected with stacks. */
MUST_CHECK int flamegraph_write_html(const struct profile *profile,
                                     const struct flamegraph_options *options,
                                     const struct sink *sink);
MUST_CHECK int flamegraph_write_svg(const struct profile *profile,
                                    const struct flamegraph_options *options,
                                    const struct sink *sink);

/* Draws recordings as one self-contained file: an interactive page, or a picture. */
#pragma once

#include "views/flamegraph/source.h"

struct flamegraph_options {
    const char *title;
    const struct summed_event *event;   /* the one to draw */
    const struct summed_event *blocked; /* drawn together with it, or NULL */
    const char *weight;                 /* the field whose values the periods are, or NULL */
    bool offers_other_events;           /* the page also holds the others that can be drawn */
};

/* The event of blocked time, if it has samples and `running` can be added to it. Otherwise NULL. */
const struct summed_event *flamegraph_find_blocked_time(const struct flame_source *source,
                                                        const struct summed_event *running);

/* The source is finished. A page needs one that has times. */
MUST_CHECK int flamegraph_write_html(const struct flame_source *source,
                                     const struct flamegraph_options *options,
                                     const struct sink *sink);
MUST_CHECK int flamegraph_write_svg(const struct flame_source *source,
                                    const struct flamegraph_options *options,
                                    const struct sink *sink);

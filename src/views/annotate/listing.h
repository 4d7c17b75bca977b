/* One annotated function as text. */
#pragma once

#include "views/annotate/annotate.h"

struct annotation_listing {
    const struct annotate_text_options *options;
    const struct annotation *annotation;
    const char *title;               /* names the events */
    const struct cost *event_totals; /* in the whole recording */
};

MUST_CHECK int listing_add(const struct annotation_listing *listing, struct text *text);

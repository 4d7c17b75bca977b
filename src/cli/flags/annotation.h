/* The flags that say how to annotate, for `annotate` and for the browser of `report` and `top`. */
#pragma once

#include "cli/flags.h"
#include "views/annotate/annotate.h"

/* Their options are a struct annotate_text_options. */
extern const struct flag annotation_flags[];

/* Refuses flags that would have no effect. */
MUST_CHECK int annotation_flags_check(const struct annotate_text_options *options,
                                      bool can_annotate);

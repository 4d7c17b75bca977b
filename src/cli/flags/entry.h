/* The flags that say what an entry of a profile is, and how it is shown and annotated. */
#pragma once

#include "cli/flags.h"
#include "views/annotate/annotate.h"
#include "views/report/report.h"

/* Their options are a struct report_options. */
extern const struct flag entry_flags[];

/* Takes words such as "graph,0.5,caller" into a struct graph_options. */
int store_graph(void *field, struct flag_use use);

/* Into a bool. */
int store_colours(void *field, struct flag_use use);

#define COLOUR_FLAG(offset)                                                    \
    {                                                                          \
        0, "stdio-color", VALUE_IF_PRESENT, "WHEN", store_colours, offset,     \
            "colour large shares in text: always, never (the default) or auto" \
    }

/* Into a double from 0 to 100. */
int store_percentage(void *field, struct flag_use use);

/* Their options are a struct annotate_text_options. */
extern const struct flag annotation_flags[];

/* The name of one of them that was given, or NULL. */
const char *annotation_flag_given(const struct annotate_text_options *options);

/* Refuses flags that would have no effect. */
MUST_CHECK int annotation_flags_check(const struct annotate_text_options *options,
                                      bool can_annotate);

/* What `list` shares between its events and its metrics. */
#pragma once

#include "base/text.h"
#include "kernel/vendor_tables.h"

struct list_options {
    bool no_descriptions;
    bool long_descriptions;
    bool only_names;
    bool is_json;
    bool with_encodings;
    bool with_deprecated;
    const char *unit;
    const char *core_kind;
    const char *tables;
    const char *output;
};

struct event_listing {
    const struct list_options *options;
    const char *search; /* NULL for everything */
    struct text *output;
    struct vendor_tables *tables; /* NULL until they are needed */
};

/* Whether a name is one that the search asks for. */
bool list_matches(const struct event_listing *listing, const char *name);

/* Each member is a key and a value, and is left out if that is NULL or "". A comma follows. */
void list_add_object(struct text *text, const char *const members[][2], size_t count);

enum metric_listing {
    LIST_METRICS = 1,
    LIST_METRIC_GROUPS = 2,
};

/* Those that are built in, and those of the listing's tables. */
MUST_CHECK int list_metrics(const struct event_listing *listing, enum metric_listing parts);

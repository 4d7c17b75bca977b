/* The events with which this processor samples loads and stores. */
#pragma once

#include "base/text.h"

enum memory_operations {
    MEMORY_LOADS = 1,
    MEMORY_STORES = 2,
    MEMORY_BOTH = MEMORY_LOADS | MEMORY_STORES,
};

struct memory_choices {
    unsigned operations; /* 0 for both */
    const char *tags;    /* or NULL; overrides them: parts of the names that the list shows */
    bool has_latency;
    uint64_t latency;    /* the least of a load, in cycles */
    bool may_see_kernel; /* physical addresses need that right */
};

/* Yields a list for -e, and the operations that it samples. Each fails without such events. */
MUST_CHECK int memory_events_choose(const struct memory_choices *choices, struct text *events,
                                    unsigned *operations);

/* A line for each event, as perf prints it. */
MUST_CHECK int memory_events_list(const struct memory_choices *choices, bool is_verbose,
                                  struct text *lines);

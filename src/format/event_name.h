/* perf's names for the events that the kernel defines for every machine. */
#pragma once

#include "base/text.h"

#include <linux/perf_event.h>

#define UNKNOWN_TRACEPOINT_NAME "unknown tracepoint"

enum {
    EVENT_SPELLINGS = 5
};

struct generic_event {
    uint32_t type;
    uint32_t config;
    const char *name;
    const char *alias; /* or NULL */
};

/* Ends with an empty row. */
extern const struct generic_event generic_events[];

/* A cache event is named CACHE-OPERATION-RESULT. The first spelling of each is the usual one. */
struct cache_word {
    const char *spellings[EVENT_SPELLINGS];
};

extern const struct cache_word cache_names[PERF_COUNT_HW_CACHE_MAX];
extern const struct cache_word cache_operations[PERF_COUNT_HW_CACHE_OP_MAX];
extern const struct cache_word cache_results[PERF_COUNT_HW_CACHE_RESULT_MAX];

static inline uint64_t cache_event_config(unsigned cache, unsigned operation, unsigned result)
{
    return cache | operation << 8 | result << 16;
}

bool cache_has_operation(unsigned cache, unsigned operation);

/* Appends the name that perf gives to an event that has none, as in "cycles:ku". */
MUST_CHECK int event_name_from_attr(const struct perf_event_attr *attr, struct text *name);

/* The same without the modifiers. */
void event_base_name_from_attr(const struct perf_event_attr *attr, struct text *name);

/* The names of events, kind by kind, for `list` and for suggestions. */
#pragma once

#include "kernel/sysfs.h"

enum event_kind {
    EVENT_KIND_HARDWARE,
    EVENT_KIND_SOFTWARE,
    EVENT_KIND_TOOL,
    EVENT_KIND_CACHE,
    EVENT_KIND_PMU,
    EVENT_KIND_VENDOR,
    EVENT_KIND_TRACEPOINT,
};

/* A zeroed one is empty. */
struct event_catalog {
    struct names names;
    struct names aliases;      /* none, or one for each name, which may be "" */
    struct names descriptions; /* likewise */
};

#define AUTO_EVENT_CATALOG CLEANUP(event_catalog_release)

/* Fills an empty catalog. It has the hardware and cache events that this machine lacks, too. */
MUST_CHECK int event_catalog_load(struct event_catalog *catalog, enum event_kind kind);
void event_catalog_release(struct event_catalog *catalog);

/* The names of events, kind by kind, for `list` and for suggestions. */
#pragma once

#include "kernel/event_syntax.h"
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

/* Says why the library cannot be used, or returns NULL if it can. */
const char *vendor_events_lack(void);

struct vendor_codes {
    VEC(struct perf_event_attr) list;
};

/* Appends an attr for each kind of core that has the event; none if it is unknown. */
MUST_CHECK int vendor_event_find(const char *name, struct vendor_codes *codes);

/* Appends each of this CPU's events as "event.mask", and what it counts. */
MUST_CHECK int vendor_events_list(struct names *names, struct names *descriptions);

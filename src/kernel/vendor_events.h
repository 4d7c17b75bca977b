/* The names that a CPU's vendor gives to its events, from libpfm4. Without it there are none. */
#pragma once

#include "kernel/event_syntax.h"
#include "kernel/sysfs.h"

/* Says why the library cannot be used, or returns NULL if it can. */
const char *vendor_events_lack(void);

struct vendor_codes {
    VEC(struct perf_event_attr) list;
};

/* Appends an attr for each kind of core that has the event; none if it is unknown. */
MUST_CHECK int vendor_event_find(const char *name, struct vendor_codes *codes);

/* Appends each of this CPU's events as "event.mask", and what it counts. */
MUST_CHECK int vendor_events_list(struct names *names, struct names *descriptions);

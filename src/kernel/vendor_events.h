/* The names that a CPU's vendor gives to its events, from libpfm4. Without it there are none. */
#pragma once

#include "kernel/event_syntax.h"
#include "kernel/sysfs.h"

/* Says why the library cannot be used, or returns NULL if it can. */
const char *vendor_events_lack(void);

/* Sets the attr and yields 1, or yields 0 and leaves the failure message alone if it is unknown. */
MUST_CHECK int vendor_event_find(const char *name, struct event_spec *spec);

/* Appends each of this CPU's events as "event.mask", and what it counts. */
MUST_CHECK int vendor_events_list(struct names *names, struct names *descriptions);

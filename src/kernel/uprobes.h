/*
 * Events that fire at a function of a program.
 *
 * Such an event's attr is that of the kernel's uprobe PMU, which is what recordings and the
 * library show. That PMU cannot follow threads and children, so counter_open() opens probes of
 * tracefs in its place: one for each site, whose counts add up to the event's.
 */
#pragma once

#include "kernel/event_syntax.h"

/* The length of the PATH:FUNCTION that starts `text`; a name may hold colons, commas or slashes. */
size_t uprobe_place_length(const char *text);

/*
 * Completes the last of `specs`, and adds its probes. `text` is PATH:FUNCTION[+OFFSET] or
 * PATH:0xOFFSET. Yields what follows it, which is modifiers.
 */
MUST_CHECK int uprobe_parse(struct event_specs *specs, const char *text, bool on_return,
                            const char **rest);

/* Fails if `attr` would put a uprobe elsewhere than `placed`, which is where its probes are. */
MUST_CHECK int uprobe_check_unmoved(const struct perf_event_attr *placed,
                                    const struct perf_event_attr *attr);

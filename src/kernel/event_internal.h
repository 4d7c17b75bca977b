/* The steps from a written event to its specs. */
#pragma once

#include "kernel/event_syntax.h"
#include "kernel/probe.h"
#include "kernel/vendor_tables.h"

#include <sys/types.h>

/* "HEAD[/TERMS/MODIFIERS] [ARGUMENTS]". Without terms, the head ends with any modifiers. */
struct written_event {
    const char *whole; /* but for the arguments */
    const char *head;
    const char *terms; /* or NULL */
    const char *modifiers;
    const char *arguments; /* of a probe, or "" */
};

/* What it has appended stays if it fails. */
MUST_CHECK int event_lookup(struct event_specs *specs, const struct written_event *written);

/* The vendors' tables that `specs` have been given, or else the default ones, loaded once. */
MUST_CHECK int event_specs_tables(struct event_specs *specs, const struct vendor_tables **tables);

/*
 * Aliases and fields are those of spec->pmu. Without one, only the terms of every event apply.
 * An alias that sysfs lacks is looked for in the tables of `specs`, unless that is NULL.
 */
MUST_CHECK int terms_apply(struct event_spec *spec, const char *text, struct event_specs *specs);

/* Applies the terms and modifiers. `rest` follows the head's own part: a colon and modifiers. */
MUST_CHECK int event_finish(struct event_spec *spec, const struct written_event *written,
                            const char *rest);

/* Appends one event. `text` is what follows "mem:" in the head. */
MUST_CHECK int breakpoint_add(struct event_specs *specs, const struct written_event *written,
                              const char *text);

/* The length of the "uprobe:PATH:FUNCTION" or the like that starts `text`, or 0 if none does. */
size_t probe_event_length(const char *text);

/* Appends an event for such a head, or one for each match of its glob. */
MUST_CHECK int probe_events_add(struct event_specs *specs, const struct written_event *written);

/* Gives `specs` a group, unless they have one. */
MUST_CHECK int probe_group_open(struct event_specs *specs);

/* Close its events first. A probe that is still in use goes once it no longer is. */
void probe_group_free(struct probe_group *group);

/*
 * Adds the sites to the `probe_ids` of the last of `specs`, which becomes a tracepoint if they have
 * fields.
 *
 * Each site is a tracepoint of its own. The kernel lets several share one, but then frees them
 * when asked to, even while they are in use.
 */
MUST_CHECK int probe_add(struct event_specs *specs, struct probe *probe);

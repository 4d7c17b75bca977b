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

/* Where a user wants a probe. A zeroed one can be released. */
struct uprobe_place {
    char *path;
    char *function; /* or NULL, if `offset` counts from the start of the file */
    uint64_t offset;
    bool has_offset;
    bool on_return;
};

/* `text` starts with PATH:FUNCTION[+OFFSET] or PATH:0xOFFSET. */
MUST_CHECK int uprobe_place_parse(const char *text, bool on_return, struct uprobe_place *place);
void uprobe_place_release(struct uprobe_place *place);

/* Adds the probes of the last of `specs`, which has its PMU and its terms. */
MUST_CHECK int uprobe_add(struct event_specs *specs, const struct uprobe_place *place);

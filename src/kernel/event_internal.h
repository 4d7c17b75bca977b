/* The steps from a written event to its specs. */
#pragma once

#include "kernel/event_syntax.h"

#include <sys/types.h>

/* "HEAD[/TERMS/MODIFIERS]". Without terms, the head ends with any modifiers. */
struct written_event {
    const char *whole;
    const char *head;
    const char *terms; /* or NULL */
    const char *modifiers;
};

/* What it has appended stays if it fails. */
MUST_CHECK int event_lookup(struct event_specs *specs, const struct written_event *written);

/* Aliases and fields are those of spec->pmu. Without one, only the terms of every event apply. */
MUST_CHECK int terms_apply(struct event_spec *spec, const char *text);

/* `text` is ADDRESS[/LENGTH][:ACCESS]. Yields what follows it, which is modifiers. */
MUST_CHECK int breakpoint_parse(struct event_spec *spec, const char *text, const char **rest);

/* The length of the [MODULE:]FUNCTION[+OFFSET] that starts `text`. Modifiers may follow it. */
size_t kprobe_place_length(const char *text);

/* Adds the probe of the last of `specs`, which has its PMU and its terms. */
MUST_CHECK int kprobe_add(struct event_specs *specs, const char *text, bool on_return);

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

enum {
    RETPROBE = 1 /* in the config of the kprobe and uprobe PMUs */
};

/* Gives `specs` a group, unless they have one. */
MUST_CHECK int probe_group_open(struct event_specs *specs);

/* Close its events first. A probe that is still in use goes once it no longer is. */
void probe_group_free(struct probe_group *group);

/*
 * Adds a probe to the `probe_ids` of the last of `specs`. In the kernel's syntax, `kind` comes
 * before the name, as "p" and "r" do, and `definition` after it, as "/bin/bash:0x4245c0" does.
 *
 * Each place is a tracepoint of its own. The kernel lets several share one, but then frees them
 * when asked to, even while they are in use.
 */
MUST_CHECK int probe_add(struct event_specs *specs, const char *kind, const char *definition);

/* Returns a disabled event of such a tracepoint, past any hooks. Sets no message. */
MUST_CHECK int probe_open_idle(uint64_t id, pid_t pid);

/*
 * Probes in tracefs that last only as long as their owner.
 *
 * A group is called perk_ID, and its owner holds a lock on byte ID of dynamic_events, which means
 * the same in every namespace. A small process waits for that lock, and removes the probes of an
 * owner that was killed. If that is killed too, the next owner of any group removes them.
 */
#pragma once

#include "kernel/event_syntax.h"

#include <sys/types.h>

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

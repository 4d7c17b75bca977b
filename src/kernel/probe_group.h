/*
 * Probes in tracefs that last only as long as their owner.
 *
 * A group is called perk_ID, and its owner holds a lock on byte ID of dynamic_events, which means
 * the same in every namespace. A small process waits for that lock, and removes the probes of an
 * owner that was killed. If that is killed too, the next owner of any group removes them.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct probe_group;

MUST_CHECK int probe_group_new(struct probe_group **group);

/* Close its events first. A probe that is still in use goes once it no longer is. */
void probe_group_free(struct probe_group *group);

/*
 * Adds a probe, and yields the id of its tracepoint. `definition` is what follows the name in the
 * kernel's syntax, such as "/bin/bash:0x4245c0" or "vfs_read size=$arg3".
 *
 * Each place is a tracepoint of its own. The kernel lets several share one, but then frees them
 * when asked to, even while they are in use.
 */
MUST_CHECK int probe_group_add(struct probe_group *group, bool on_return, const char *definition,
                               uint64_t *id);

/* Returns a disabled event of such a tracepoint, past any hooks. Sets no message. */
MUST_CHECK int probe_open_idle(uint64_t id, pid_t pid);

/*
 * Tells the waits of a thread that has nothing to do from those that hold its work up. The call
 * alone does not say: PostgreSQL awaits queries and locks in the same epoll_wait. But a thread
 * awaits work in its main loop, and all else in what that loop calls. docs/wall-clock.md
 * has the rule.
 */
#pragma once

#include "profile/profile.h"

/* Turns WALL_BLOCKED into WALL_IDLE where it fits. The profile has stacks and threads. */
MUST_CHECK int idle_rows_mark(struct profile *profile);

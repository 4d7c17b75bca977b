/* Turns addresses into locations. Each worker has a resolver, with a cache of its own. */
#pragma once

#include "session/session.h"

/* Where the sample's own ip is. */
MUST_CHECK int resolve_ip(const struct delivery *delivery, struct location **location);

/* Any address of the sample's process or of the kernel, as `cpumode` says. */
MUST_CHECK int resolve_address(const struct delivery *delivery, unsigned cpumode, uint64_t address,
                               struct location **location);

/* The sample's call stack, which may be empty. It is valid until the worker's next sample. */
MUST_CHECK int resolve_stack(const struct delivery *delivery, const struct frames **frames);

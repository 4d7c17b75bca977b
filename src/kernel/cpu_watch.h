/*
 * Notices CPUs that come online during a measurement. They have no events: the kernel ends those of
 * a whole CPU for good when it goes offline, and one that was offline at the start never had any.
 */
#pragma once

#include "base/map.h"
#include "base/notify.h"
#include "kernel/target.h"

/* A zeroed one can be released. */
struct cpu_watch {
    struct map stints; /* by CPU, a number that changes each time that it comes online */
};

MUST_CHECK int cpu_watch_start(struct cpu_watch *watch);

/* Says which of the target's CPUs have gone unmeasured since then. */
MUST_CHECK int cpu_watch_report(const struct cpu_watch *watch, const struct target_options *options,
                                const struct target *target, const struct notifier *notifier);
void cpu_watch_release(struct cpu_watch *watch);

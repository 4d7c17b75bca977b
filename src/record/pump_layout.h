/* Which thread empties the rings of which CPUs, and where it runs: the value of --threads. */
#pragma once

#include "kernel/cpus.h"

struct pump_place {
    struct cpu_list drained;
    struct cpu_list affinity;
};

/* A zeroed one is empty. No CPU is drained twice. */
struct pump_layout {
    VEC(struct pump_place) places;
};

/* `spec` is cpu, core, package, numa, or "DRAINED/AFFINITY:DRAINED/AFFINITY" with lists of CPUs. */
MUST_CHECK int pump_layout_parse(struct pump_layout *layout, const char *spec);
void pump_layout_release(struct pump_layout *layout);

bool pump_layout_drains(const struct pump_layout *layout, int cpu);

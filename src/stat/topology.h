/* Which core, die, socket and node each CPU belongs to. */
#pragma once

#include "format/header.h"

struct cpu_position {
    int socket;
    int die;
    int core;
    int node;
};

/* A zeroed one is empty. */
struct topology {
    VEC(struct cpu_position) cpus;
};

/* From the features of a recording, or from those that host_describe() made. */
MUST_CHECK int topology_read(struct topology *topology, const struct header *header);

/* All zeros for a CPU that is not known. */
struct cpu_position topology_find(const struct topology *topology, int cpu);

void topology_release(struct topology *topology);

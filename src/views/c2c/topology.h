/* The recorded machine's cache lines, CPUs and NUMA nodes. A zeroed one is empty. */
#pragma once

#include "format/header.h"

enum {
    NO_NODE = -1
};

struct memory_topology {
    uint64_t line_size;  /* a power of two */
    unsigned node_limit; /* above the number of every node */
    VEC(int16_t) nodes;  /* in the order of the header; at least one */
    VEC(int16_t) node_of_cpu;
    VEC(int16_t) node_of_block;
    uint64_t block_size;
};

MUST_CHECK int memory_topology_read(struct memory_topology *topology, const struct header *header);
void memory_topology_release(struct memory_topology *topology);

static inline int16_t memory_topology_node_at(const struct memory_topology *topology,
                                              uint64_t physical_address)
{
    if (!physical_address || !topology->block_size)
        return NO_NODE;

    uint64_t block = physical_address / topology->block_size;
    if (block >= topology->node_of_block.count)
        return NO_NODE;
    return topology->node_of_block.items[block];
}

#include "views/c2c/topology.h"

#include "session/filter/lists.h"

enum {
    USUAL_LINE_SIZE = 64,
    LONGEST_LINE_SIZE = 1024,

    /* The most that Linux can be built for. */
    MOST_CPUS = 8192,
    MOST_NODES = 1024,
};

/* perf says it since 7.2. Before, the first of the caches does. */
static uint64_t read_line_size(const struct header *header)
{
    struct cursor stated = header_feature(header, FEATURE_CLN_SIZE);
    struct cursor caches = header_feature(header, FEATURE_CACHE);

    cursor_take(&caches, 3 * sizeof(uint32_t)); /* the version, their number, and its level */
    uint32_t size = cursor_u32(&stated) ?: cursor_u32(&caches);
    return __builtin_popcount(size) == 1 && size <= LONGEST_LINE_SIZE ? size : USUAL_LINE_SIZE;
}

static int admit_node(struct memory_topology *topology, uint64_t node)
{
    if (node >= MOST_NODES)
        return failure(EBADMSG, "the recording's header is damaged: it has a node above %d",
                       MOST_NODES - 1);
    topology->node_limit = MAX(topology->node_limit, (unsigned)node + 1);
    return 0;
}

static int add_node(struct memory_topology *topology, uint32_t node, const char *cpu_list)
{
    struct range_list cpus = {0};

    TRY(admit_node(topology, node));
    TRY(vec_push(&topology->nodes, (int16_t)node));
    if (cpu_list[strspn(cpu_list, "0123456789,-")] || topology->nodes.count > MOST_NODES)
        return failure(EBADMSG, "the recording's header is damaged: its nodes list no CPUs");

    int result = cpu_list[0] ? range_list_parse(&cpus, cpu_list) : 0;
    vec_each(range, &cpus.ranges)
        for (uint64_t cpu = range->first; cpu <= range->last && cpu < topology->node_of_cpu.count;
             cpu++)
            topology->node_of_cpu.items[cpu] = (int16_t)node;
    vec_release(&cpus.ranges);
    return result;
}

/* A kernel without NUMA lists no node, and has all its CPUs in one. */
static int read_cpus(struct memory_topology *topology, const struct header *header)
{
    struct cursor counts = header_feature(header, FEATURE_NRCPUS);
    struct cursor nodes = header_feature(header, FEATURE_NUMA_TOPOLOGY);
    uint32_t cpu_count = cursor_u32(&counts) ?: MOST_CPUS;

    while (topology->node_of_cpu.count < MIN(cpu_count, MOST_CPUS))
        TRY(vec_push(&topology->node_of_cpu, 0));
    for (uint32_t left = cursor_u32(&nodes); left && !nodes.overrun; left--) {
        struct numa_node node = feature_numa_node(&nodes);
        TRY(add_node(topology, node.number, node.cpus));
    }
    return topology->nodes.count ? 0 : add_node(topology, 0, "");
}

static int add_blocks(struct memory_topology *topology, uint64_t node, struct cursor bitmap)
{
    TRY(admit_node(topology, node));
    for (size_t first = 0; cursor_left(&bitmap); first += 64) {
        while (topology->node_of_block.count < first + 64)
            TRY(vec_push(&topology->node_of_block, NO_NODE));
        for (uint64_t bits = cursor_u64(&bitmap); bits; bits &= bits - 1)
            topology->node_of_block.items[first + (size_t)__builtin_ctzll(bits)] = (int16_t)node;
    }
    return 0;
}

static int read_memory(struct memory_topology *topology, struct cursor feature)
{
    cursor_u64(&feature); /* the version */
    topology->block_size = cursor_u64(&feature);
    for (uint64_t left = cursor_u64(&feature); left && !feature.overrun; left--) {
        uint64_t node = cursor_u64(&feature);

        cursor_u64(&feature); /* the number of blocks again */
        uint64_t blocks = cursor_u64(&feature);
        TRY(add_blocks(topology, node, cursor_split(&feature, align_up(blocks, 64) / 8)));
    }
    return 0;
}

int memory_topology_read(struct memory_topology *topology, const struct header *header)
{
    topology->line_size = read_line_size(header);
    TRY(read_cpus(topology, header));
    return read_memory(topology, header_feature(header, FEATURE_MEM_TOPOLOGY));
}

void memory_topology_release(struct memory_topology *topology)
{
    vec_release(&topology->nodes);
    vec_release(&topology->node_of_cpu);
    vec_release(&topology->node_of_block);
}

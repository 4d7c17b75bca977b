/* Which core, die, socket and node each CPU belongs to. */
#include "stat/totals.h"

#include "kernel/cpus.h"

static void skip_strings(struct cursor *cursor)
{
    for (uint32_t left = cursor_u32(cursor); left && !cursor->overrun; left--)
        feature_string(cursor);
}

static int read_nodes(struct topology *topology, struct cursor cursor)
{
    for (uint32_t left = cursor_u32(&cursor); left && !cursor.overrun; left--) {
        int node = (int)cursor_u32(&cursor);
        AUTO_CPU_LIST struct cpu_list cpus = {0};

        cursor_take(&cursor, 2 * sizeof(uint64_t)); /* its memory */
        TRY(cpu_list_parse(&cpus, feature_string(&cursor)));
        vec_each(cpu, &cpus.numbers)
            if ((size_t)*cpu < topology->cpus.count)
                topology->cpus.items[*cpu].node = node;
    }
    return 0;
}

int topology_read(struct topology *topology, const struct header *header)
{
    struct cursor cpu_counts = header_feature(header, FEATURE_NRCPUS);
    struct cursor cursor = header_feature(header, FEATURE_CPU_TOPOLOGY);
    uint32_t count = cursor_u32(&cpu_counts);

    skip_strings(&cursor);
    skip_strings(&cursor);
    for (uint32_t cpu = 0; cpu < count && !cursor.overrun; cpu++) {
        int core = (int)cursor_u32(&cursor);
        int socket = (int)cursor_u32(&cursor);
        TRY(vec_push(&topology->cpus, (struct cpu_position){.socket = socket, .core = core}));
    }
    if (cursor.overrun || !count)
        return failure(ENODATA, "the layout of the CPUs is not known; use -A to tell them apart");

    /* Without this part, every die reads as 0. */
    skip_strings(&cursor);
    vec_each(position, &topology->cpus) {
        int die = (int)cursor_u32(&cursor);
        position->die = MAX(die, 0);
    }
    return read_nodes(topology, header_feature(header, FEATURE_NUMA_TOPOLOGY));
}

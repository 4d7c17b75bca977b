#include "views/c2c/counts.h"

#include <linux/perf_event.h>

#define HAS(source, part, bits) (((source) >> PERF_MEM_##part##_SHIFT & (bits)) != 0)
#define IS(source, part, name) HAS(source, part, PERF_MEM_##part##_##name)
#define IS_PEER(source) HAS(source, SNOOPX, 2) /* older headers lack its name */

static void count_load(uint64_t source, uint32_t *counts)
{
    bool is_modified = IS(source, SNOOP, HITM);
    bool is_clean = IS(source, SNOOP, HIT);

    /* With hops, "remote" can be another core of the same node. */
    bool is_remote = IS(source, REMOTE, REMOTE) && !HAS(source, HOPS, 7);

    if (IS(source, LVL, HIT)) {
        unsigned in_l2 = IS(source, LVL, L2);
        unsigned in_l3 = IS(source, LVL, L3);
        unsigned in_local_dram = IS(source, LVL, LOC_RAM);
        unsigned in_remote_dram =
            is_remote || HAS(source, LVL, PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2);

        counts[C2C_LOAD_UNCACHED] += IS(source, LVL, UNC);
        counts[C2C_LOAD_IO] += IS(source, LVL, IO);
        counts[C2C_FILL_BUFFER] += IS(source, LVL, LFB);
        counts[C2C_L1] += IS(source, LVL, L1);
        counts[is_modified ? C2C_LOCAL_HITM : C2C_L2] += in_l2;
        counts[is_modified ? C2C_LOCAL_HITM : C2C_LLC] += in_l3;
        counts[C2C_LOCAL_PEER] += IS_PEER(source) ? in_l2 + in_l3 : 0;
        counts[C2C_LOCAL_DRAM] += in_local_dram;
        counts[C2C_REMOTE_DRAM] += in_remote_dram;
        counts[is_clean ? C2C_SHARED : C2C_EXCLUSIVE] += in_local_dram + in_remote_dram;
    }
    if (is_remote || HAS(source, LVL, PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2)) {
        bool is_from_peer = !is_clean && !is_modified && IS_PEER(source);

        counts[C2C_REMOTE_HIT] += is_clean || is_from_peer;
        counts[C2C_REMOTE_HITM] += !is_clean && is_modified;
        counts[C2C_REMOTE_PEER] += is_from_peer;
    }
    counts[C2C_LOAD_MISS] += IS(source, LVL, MISS);
}

static void count_store(uint64_t source, uint32_t *counts)
{
    counts[C2C_STORE_UNCACHED] += IS(source, LVL, HIT) && IS(source, LVL, UNC);
    counts[C2C_STORE_HIT] += IS(source, LVL, HIT) && IS(source, LVL, L1);
    counts[C2C_STORE_MISS] += IS(source, LVL, MISS) && IS(source, LVL, L1);
    counts[C2C_STORE_UNKNOWN] += IS(source, LVL, NA);
}

void c2c_count_source(uint64_t source, uint32_t counts[C2C_COUNTS])
{
    bool is_load = IS(source, OP, LOAD);

    counts[C2C_SAMPLES]++;
    counts[C2C_LOCKED] += IS(source, LOCK, LOCKED);
    counts[C2C_BLOCKED_BY_DATA] += IS(source, BLK, DATA);
    counts[C2C_BLOCKED_BY_ADDRESS] += IS(source, BLK, ADDR);
    if (!is_load && !IS(source, OP, STORE)) {
        counts[C2C_UNPARSED]++;
        return;
    }
    counts[is_load ? C2C_LOADS : C2C_STORES]++;
    if (source & SOURCE_LACKS_ADDRESS) {
        counts[is_load ? C2C_LOAD_NO_ADDRESS : C2C_STORE_NO_ADDRESS]++;
        return;
    }
    counts[C2C_UNMAPPED] += (source & SOURCE_IS_UNMAPPED) != 0;
    (is_load ? count_load : count_store)(source, counts);
    counts[C2C_RECORDS] = (uint32_t)figure_of(counts, FIGURE_PLACED_LOADS | FIGURE_PLACED_STORES);
}

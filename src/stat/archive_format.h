/* The numbers inside the records that `perf stat record` writes. */
#pragma once

#include "stat/totals.h"

enum config_tag {
    CONFIG_SPLIT,
    CONFIG_INTERVAL_MS,
    CONFIG_SCALES,
    CONFIG_CACHE_LEVEL, /* came with a new numbering of the splits after the die */
};

enum round_kind {
    ROUND_INTERVAL,
    ROUND_FINAL,
};

enum cpu_map_kind {
    CPU_MAP_LIST,
    CPU_MAP_MASK,
    CPU_MAP_RANGE,
};

static inline uint64_t stored_split(enum split split)
{
    static const uint8_t numbers[] = {
        [SPLIT_CPU] = 0,  [SPLIT_NONE] = 1,   [SPLIT_SOCKET] = 2, [SPLIT_DIE] = 3,
        [SPLIT_CORE] = 4, [SPLIT_THREAD] = 5, [SPLIT_NODE] = 7,
    };
    return numbers[split];
}

/* Counts in a perf.data file or pipe, as `perf stat record` writes them. */
#pragma once

#include "format/writer.h"
#include "record/output.h"
#include "session/dropped_programs.h"
#include "stat/stat.h"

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

/* Set `options`, open `output`, and zero the rest. A zeroed one can be released. */
struct archive {
    const struct stat_options *options;
    struct output output;
    struct header header;
    struct writer writer;
    struct text record; /* the one being built */
    uint64_t rounds;
};

/* Describes the events, once they are open. `command` is measured if the target is empty. */
MUST_CHECK int archive_begin(struct archive *archive, const struct counts *counts, pid_t command);

MUST_CHECK int archive_add_round(struct archive *archive, const struct counts *counts,
                                 uint64_t elapsed);
MUST_CHECK int archive_finish(struct archive *archive, const struct dropped_tally *dropped);
void archive_release(struct archive *archive);

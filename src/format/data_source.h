/* What the processor says about a sampled memory access (PERF_SAMPLE_DATA_SRC), in perf's words. */
#pragma once

#include "base/text.h"

enum data_source_part {
    DATA_SOURCE_OPERATION,
    DATA_SOURCE_LEVEL,
    DATA_SOURCE_SNOOP,
    DATA_SOURCE_TLB,
    DATA_SOURCE_LOCK,
    DATA_SOURCE_BLOCK,
    DATA_SOURCE_ONE_LEVEL, /* as later perfs tell the level: by its number alone, if it has one */
};

void data_source_add_part(struct text *text, uint64_t source, enum data_source_part part);

/* The bits by which perf orders a part. */
unsigned data_source_rank(uint64_t source, enum data_source_part part);

/* As in "4K" or "2M", or "N/A" for 0. */
void page_size_add(struct text *text, uint64_t size);

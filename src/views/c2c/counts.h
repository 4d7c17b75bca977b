/* What `c2c report` counts, and which of those counts an access adds to. */
#pragma once

#include "base/compiler.h"

enum c2c_count {
    C2C_RECORDS, /* the sum of FIGURE_PLACED_LOADS and FIGURE_PLACED_STORES */
    C2C_LOCAL_HITM,
    C2C_REMOTE_HITM,
    C2C_LOCAL_PEER,
    C2C_REMOTE_PEER,
    C2C_STORES,
    C2C_STORE_HIT,
    C2C_STORE_MISS,
    C2C_STORE_UNKNOWN,

    /* These are shown for a line, but not for its rows. */
    C2C_COUNTS_OF_A_ROW,
    C2C_SAMPLES = C2C_COUNTS_OF_A_ROW,
    C2C_LOCKED,
    C2C_BLOCKED_BY_DATA,
    C2C_BLOCKED_BY_ADDRESS,
    C2C_LOADS,
    C2C_FILL_BUFFER,
    C2C_L1,
    C2C_L2,
    C2C_LLC,
    C2C_REMOTE_HIT,
    C2C_LOCAL_DRAM,
    C2C_REMOTE_DRAM,

    /* The rest are shown only for the whole recording. */
    C2C_COUNTS_OF_A_LINE,
    C2C_LOAD_UNCACHED = C2C_COUNTS_OF_A_LINE,
    C2C_LOAD_IO,
    C2C_LOAD_MISS,
    C2C_LOAD_NO_ADDRESS,
    C2C_EXCLUSIVE,
    C2C_SHARED,
    C2C_STORE_UNCACHED,
    C2C_STORE_NO_ADDRESS,
    C2C_UNMAPPED,
    C2C_UNPARSED,
    C2C_COUNTS,
};

_Static_assert(C2C_COUNTS < 32, "a figure has a bit for each");

/* A figure is the sum of some counts, and is given as a bit for each. */
#define FIGURE(count) (1 << C2C_##count)

enum c2c_figure {
    FIGURE_HITM = FIGURE(LOCAL_HITM) | FIGURE(REMOTE_HITM),
    FIGURE_PEER = FIGURE(LOCAL_PEER) | FIGURE(REMOTE_PEER),
    FIGURE_SNOOPS = FIGURE_HITM | FIGURE_PEER,
    FIGURE_LLC_HITS = FIGURE(LLC) | FIGURE(LOCAL_HITM),
    FIGURE_LLC_MISSES =
        FIGURE(LOCAL_DRAM) | FIGURE(REMOTE_DRAM) | FIGURE(REMOTE_HIT) | FIGURE(REMOTE_HITM),
    FIGURE_PLACED_LOADS =
        FIGURE(FILL_BUFFER) | FIGURE(L1) | FIGURE(L2) | FIGURE_LLC_HITS | FIGURE_LLC_MISSES,
    FIGURE_PLACED_STORES = FIGURE(STORE_HIT) | FIGURE(STORE_MISS) | FIGURE(STORE_UNKNOWN),
};

/* `counts` is an array of any width. */
#define figure_of(counts, figure)                                  \
    ({                                                             \
        uint64_t sum_ = 0;                                         \
        for (unsigned left_ = (figure); left_; left_ &= left_ - 1) \
            sum_ += (counts)[__builtin_ctz(left_)];                \
        sum_;                                                      \
    })

/* Bits that the kernel leaves free in a data source. */
#define SOURCE_LACKS_ADDRESS (UINT64_C(1) << 62)
#define SOURCE_IS_UNMAPPED (UINT64_C(1) << 63) /* its data, or its code */

#define SOURCE_MAY_BE_SNOOP (UINT64_C(1) << 23 | UINT64_C(1) << 39) /* HITM, or peer */

/* Fills zeroed counts with those of one access. */
void c2c_count_source(uint64_t source, uint32_t counts[C2C_COUNTS]);

/*
 * AUXTRACE_INFO records. After the kind of trace and its padding, Arm's have 64-bit words: a
 * header, and then a block for each CPU. Each of their enums numbers the words of one part.
 */
#pragma once

#include <stdint.h>

/* The kinds of trace. */
enum {
    AUXTRACE_INTEL_PT = 1,
    AUXTRACE_CS_ETM = 3,
    AUXTRACE_ARM_SPE = 4,
};

/* Arm SPE. The first layout has no version and no blocks, and is known by its size. */
enum {
    SPE_INFO_V1_PMU_TYPE,
    SPE_INFO_V1_IS_PER_CPU,
    SPE_INFO_V1_WORDS,
};

enum {
    SPE_INFO_VERSION,
    SPE_INFO_HEADER_WORDS, /* the first block starts here */
    SPE_INFO_PMU_TYPE,
    SPE_INFO_CPU_COUNT,
    SPE_INFO_WORDS,
};

enum {
    SPE_CPU_MAGIC,
    SPE_CPU_NUMBER,
    SPE_CPU_PARAMETER_COUNT, /* the words that follow this one */
    SPE_CPU_MIDR,
    SPE_CPU_PMU_TYPE, /* all ones for a CPU without SPE */
    SPE_CPU_MIN_INTERVAL,
    SPE_CPU_EVENT_FILTER, /* older recordings end before it */
    SPE_CPU_WORDS,
};

#define SPE_INFO_LATEST_VERSION 2
#define SPE_MAGIC UINT64_C(0x1010101010101010)

/*
 * CoreSight. Version 0 lacks ETM_CPU_PARAMETER_COUNT, so the later words of its blocks come one
 * earlier; its blocks have no ETM4_TS_SOURCE and are never ETE's. From version 2 on, records of
 * PERF_RECORD_AUX_OUTPUT_HW_ID, where the kernel writes them, replace the blocks' trace ids.
 */
enum {
    ETM_INFO_VERSION,
    ETM_INFO_PMU_TYPE_AND_CPU_COUNT, /* the upper and the lower half */
    ETM_INFO_IS_SNAPSHOT,
    ETM_INFO_WORDS,
};

enum {
    ETM_CPU_MAGIC,
    ETM_CPU_NUMBER,
    ETM_CPU_PARAMETER_COUNT, /* the words that follow this one */
    ETM_CPU_WORDS,
};

/* A block goes on with the trace unit's registers. This is ETMv3's and PTM's. */
enum {
    ETM3_ETMCR = ETM_CPU_WORDS,
    ETM3_ETMTRACEIDR,
    ETM3_ETMCCER,
    ETM3_ETMIDR,
    ETM3_WORDS,
};

enum {
    ETM4_TRCCONFIGR = ETM_CPU_WORDS,
    ETM4_TRCTRACEIDR,
    ETM4_TRCIDR0,
    ETM4_TRCIDR1,
    ETM4_TRCIDR2,
    ETM4_TRCIDR8,
    ETM4_TRCAUTHSTATUS,
    ETM4_TS_SOURCE, /* 1 for the virtual counter, or -1 if unknown; may be missing */
    ETM4_WORDS,
};

/* ETE's is ETMv4's up to ETM4_TRCAUTHSTATUS. */
enum {
    ETE_TRCDEVARCH = ETM4_TRCAUTHSTATUS + 1,
    ETE_TS_SOURCE,
    ETE_WORDS,
};

#define ETM_INFO_LATEST_VERSION 2
#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)

/* Bits of ETM3_ETMCR and of ETM4_TRCCONFIGR. */
enum {
    ETMCR_CYCLE_COUNTS = 1 << 12,
    ETMCR_CONTEXT_ID = 1 << 14,
    ETMCR_TIMESTAMPS = 1 << 28,
    ETMCR_RETURN_STACK = 1 << 29,

    TRCCONFIGR_BRANCH_BROADCAST = 1 << 3,
    TRCCONFIGR_CYCLE_COUNTS = 1 << 4,
    TRCCONFIGR_CONTEXT_ID = 1 << 6,
    TRCCONFIGR_VMID = 1 << 7,
    TRCCONFIGR_TIMESTAMPS = 1 << 11,
    TRCCONFIGR_RETURN_STACK = 1 << 12,
    TRCCONFIGR_VMID_IS_CONTEXT_ID = 1 << 15, /* CONTEXTIDR_EL2, where the kernel runs at EL2 */
};

/* The records of perf.data: the kernel's, and those that perf's tools add. */
#pragma once

#include "base/compiler.h"

#include <linux/perf_event.h>

enum {
    RECORD_MAX_SIZE = 0xffff,
    BUILD_ID_MAX_SIZE = 20,
    LARGEST_PLAUSIBLE_TYPE = 255,
    FIRST_SIMPLEPERF_TYPE = 0x8000,
};

/* Newer than the oldest kernel headers that perk builds with. */
enum {
    RECORD_CALLCHAIN_DEFERRED = 22,
    ATTR_DEFER_CALLCHAIN_BIT = 38,
    READ_FORMAT_LOST = 1 << 4,
    BRANCH_SAMPLE_COUNTERS = 1 << 19,
};

#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* in a call chain; a cookie follows */

enum tool_record_type {
    RECORD_FIRST_TOOL_TYPE = 64,
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_AUXTRACE_ERROR = 72,
    RECORD_THREAD_MAP = 73,
    RECORD_CPU_MAP = 74,
    RECORD_STAT_CONFIG = 75,
    RECORD_STAT = 76,
    RECORD_STAT_ROUND = 77,
    RECORD_EVENT_UPDATE = 78,
    RECORD_TIME_CONV = 79,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_FINISHED_INIT = 82,
    RECORD_COMPRESSED2 = 83,
    RECORD_BPF_METADATA = 84,
    RECORD_SCHEDSTAT_CPU = 85,
    RECORD_SCHEDSTAT_DOMAIN = 86,
    RECORD_TYPE_LIMIT,
};

/* The kernel's perf_event_header, at any alignment and in this machine's byte order. */
struct record {
    uint32_t type;
    uint16_t misc;
    uint16_t size; /* with this header */
    uint8_t body[];
} __attribute__((packed, may_alias));

static inline size_t record_body_size(const struct record *record)
{
    return record->size - sizeof(*record);
}

/* A type that perk does not know is skipped, but one that no perf will reach means damage. */
static inline bool record_is_plausible(const struct record *header)
{
    return header->size >= sizeof(*header) && header->type != 0 &&
           (header->type & ~FIRST_SIMPLEPERF_TYPE) <= LARGEST_PLAUSIBLE_TYPE;
}

/* perf's name for the type, without "PERF_RECORD_", or NULL if it is unknown. */
const char *record_type_name(uint32_t type);

/* The fields that its body starts with, for swap_by_shape(). */
const char *record_type_shape(uint32_t type);

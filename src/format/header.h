/* What a recording says about itself: its events and its feature sections. A zeroed one is empty.
 */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "format/event.h"

#define FILE_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" on a little-endian machine */

enum feature_id {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID,
    FEATURE_HOSTNAME,
    FEATURE_OSRELEASE,
    FEATURE_VERSION,
    FEATURE_ARCH,
    FEATURE_NRCPUS,
    FEATURE_CPUDESC,
    FEATURE_CPUID,
    FEATURE_TOTAL_MEM,
    FEATURE_CMDLINE,
    FEATURE_EVENT_DESC,
    FEATURE_CPU_TOPOLOGY,
    FEATURE_NUMA_TOPOLOGY,
    FEATURE_BRANCH_STACK,
    FEATURE_PMU_MAPPINGS,
    FEATURE_GROUP_DESC,
    FEATURE_AUXTRACE,
    FEATURE_STAT,
    FEATURE_CACHE,
    FEATURE_SAMPLE_TIME,
    FEATURE_MEM_TOPOLOGY,
    FEATURE_CLOCKID,
    FEATURE_DIR_FORMAT,
    FEATURE_BPF_PROG_INFO,
    FEATURE_BPF_BTF,
    FEATURE_COMPRESSED,
    FEATURE_CPU_PMU_CAPS,
    FEATURE_CLOCK_DATA,
    FEATURE_HYBRID_TOPOLOGY,
    FEATURE_PMU_CAPS,
    FEATURE_FIRST_UNKNOWN, /* to perf 6.1 */
    FEATURE_CPU_DOMAIN_INFO = FEATURE_FIRST_UNKNOWN,
    FEATURE_E_MACHINE,
    FEATURE_CLN_SIZE,
    FEATURE_ATTACHMENTS = 250, /* perk's own */
    FEATURE_LIMIT = 256,
};

enum {
    HEADER_MAX_EVENTS = 1 << 16,
    HEADER_MAX_ATTR_SIZE = 4096,
};

/* A section stays as the bytes of the file, so one that perk does not know survives a rewrite. */
struct feature {
    void *bytes; /* NULL when absent */
    size_t size;
};

struct header {
    VEC(struct event *) events;
    VEC(struct event *) wholes; /* those that are made of several events */
    struct map events_by_id;
    VEC(struct event *) events_from_first_id; /* a shortcut, as the kernel deals ids out in turn */
    uint64_t first_id;
    struct feature features[FEATURE_LIMIT];
    struct feature incoming; /* the parts so far of one that a stream sends in parts */
    bool swapped;            /* the features are in the other byte order */
    bool awaits_end;         /* of a stream that has promised to mark it */
    uint16_t partial;        /* what the records so far have said, as enum partial */
};

void header_release(struct header *header);

/* Appends an event, which the header owns. `event` may be NULL. */
MUST_CHECK int header_add_event(struct header *header, const void *attr, size_t attr_size,
                                struct event **event);
MUST_CHECK int header_add_id(struct header *header, struct event *event, uint64_t id);

/* Appends the events of `from`, which all have names, with their ids. */
MUST_CHECK int header_copy_events(struct header *header, const struct header *from);

static inline struct event *header_event_by_id(const struct header *header, uint64_t id)
{
    uint64_t distance = id - header->first_id;

    if (LIKELY(distance < header->events_from_first_id.count &&
               header->events_from_first_id.items[distance]))
        return header->events_from_first_id.items[distance];
    return map_get_pointer(&header->events_by_id, id);
}

/* Copies the bytes. */
MUST_CHECK int header_set_feature(struct header *header, unsigned id, const void *bytes,
                                  size_t size);

static inline bool header_has_feature(const struct header *header, unsigned id)
{
    return header->features[id].bytes;
}

/* Such a feature says all by being there, and has no bytes. */
static inline bool feature_is_flag(uint64_t id)
{
    return id == FEATURE_BRANCH_STACK || id == FEATURE_STAT;
}

/* An absent feature reads as an empty one. */
static inline struct cursor header_feature(const struct header *header, unsigned id)
{
    return cursor_over(header->features[id].bytes, header->features[id].size, header->swapped);
}

/* Takes a string as features store it: a 32-bit size, then padded text. Returns "" on overrun. */
const char *feature_string(struct cursor *cursor);

struct numa_node {
    uint32_t number;
    const char *cpus; /* an unchecked list, as in 0-3,8 */
};

/* The next node of FEATURE_NUMA_TOPOLOGY, which starts with their count. */
struct numa_node feature_numa_node(struct cursor *cursor);

/* The value of a feature that is one string, such as FEATURE_ARCH, or "" if it is absent. */
const char *header_string(const struct header *header, unsigned id);

static inline bool header_is_from_perk(const struct header *header)
{
    return strstr(header_string(header, FEATURE_VERSION), "perk ");
}

/* As perf's headings call the group that `leader` leads. */
const char *header_group_name(const struct header *header, const struct event *leader);

/* What makes a sample's time one since 1970. False, with 0, if the recording does not say. */
bool header_wall_clock_offset(const struct header *header, uint64_t *offset);

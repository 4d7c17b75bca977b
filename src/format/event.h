/* One event of a recording: its attr, name and ids, and where its samples keep each field. */
#pragma once

#include "base/vec.h"
#include "format/records.h"

#include <time.h>

/* What sample_id_all can add to the end of the other records. */
#define TRAILER_FIELDS                                                                       \
    ((uint64_t)PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* Offsets from the start of a sample record; 0 means that the field was not recorded. */
struct sample_layout {
    uint8_t ip;
    uint8_t tid;
    uint8_t time;
    uint8_t addr;
    uint8_t id;
    uint8_t stream_id;
    uint8_t cpu;
    uint8_t period;
    uint8_t fixed_size;   /* the fields of varying size start here */
    uint8_t trailer_size; /* of the sample_id at the end of the other records */
    uint8_t trailer_time; /* these two count back from the end of such a record */
    uint8_t trailer_id;
    bool has_varying_fields;
    bool is_hit; /* as of a tracepoint: ip, tid, time, raw data, and perhaps a call chain */
};

/* The offsets that put a sample in order. Comparing these is quicker than telling events apart. */
struct order_layout {
    uint8_t id;
    uint8_t tid;
    uint8_t time;  /* 0 unless records are sorted by it */
    bool is_plain; /* a sample stands alone: it has no counters, and awaits no call chain */
};

struct event {
    struct perf_event_attr attr; /* the part that this build knows, zero-extended */
    void *stored_attr;           /* all attr.size bytes, in this machine's byte order */
    char *name;                  /* NULL until one is known */
    VEC(uint64_t) ids;
    uint32_t index;  /* among the events of the recording */
    uint32_t leader; /* index of its group's leader; its own outside a group */
    struct sample_layout layout;
    struct order_layout order;
    bool is_synthesized; /* added while reading, so the file has no record of it */
    bool has_final_name; /* event_set_name() leaves it, as when a stream repeats an earlier one */

    /* See hybrid.h. A whole that is made of several events has the index of the first. */
    char *core;                /* the PMU of the kind of core that it runs on, or NULL */
    struct event *whole;       /* it and its like on the other kinds, or itself */
    const struct event *shown; /* by a view: the whole, unless the kinds are kept apart */
};

/* `attr` holds `attr_size` bytes, which may be more or fewer than this build knows. */
MUST_CHECK int event_new(const void *attr, size_t attr_size, struct event **event);
void event_free(struct event *event);
DEFINE_AUTO(event)

MUST_CHECK int event_set_name(struct event *event, const char *name);
MUST_CHECK int event_set_usual_name(struct event *event); /* that of its attr */

static inline bool event_samples(const struct event *event, uint64_t sample_type_bits)
{
    return event->attr.sample_type & sample_type_bits;
}

/* A name may go on with terms or modifiers. */
static inline bool event_is_called(const struct event *event, const char *name)
{
    return starts_with(event->name, name) && strchr("/:", event->name[strlen(name)]);
}

/* Whether each occurrence has a sample with its time, as pairing them needs. */
static inline bool event_has_every_hit(const struct event *event)
{
    return !event->attr.freq && event->attr.sample_period == 1 &&
           event_samples(event, PERF_SAMPLE_TIME);
}

/* Whether views show it as a part of an earlier event. */
static inline bool event_is_later_part(const struct event *event)
{
    return event->shown->index != event->index;
}

static inline bool event_has_stack_copies(const struct event *event)
{
    return event_samples(event, PERF_SAMPLE_REGS_USER) &&
           event_samples(event, PERF_SAMPLE_STACK_USER);
}

static inline bool event_defers_callchains(const struct event *event)
{
    uint64_t flags = load_u64((const char *)&event->attr.read_format + sizeof(uint64_t));
    return flags >> ATTR_DEFER_CALLCHAIN_BIT & 1;
}

static inline bool event_has_stacks(const struct event *event)
{
    return event_samples(event, PERF_SAMPLE_CALLCHAIN) || event_has_stack_copies(event);
}

/* The most frames in a call chain, markers aside. A recording does not say what the sysctl was. */
static inline uint32_t event_frame_limit(const struct event *event)
{
    return event->attr.sample_max_stack ?: PERF_MAX_STACK_DEPTH;
}

static inline bool event_is_timed_monotonically(const struct event *event)
{
    return event_samples(event, PERF_SAMPLE_TIME) && event->attr.use_clockid &&
           event->attr.clockid == CLOCK_MONOTONIC;
}

#define OFF_CPU_EVENT_NAME "offcpu-time"

/* Its periods are nanoseconds spent running. */
static inline bool attr_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* A hardware or cache event. The upper half of its config may name a PMU. */
static inline bool attr_is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* A dummy event only carries side-band records. */
static inline bool attr_is_dummy(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

static inline bool event_is_dummy(const struct event *event)
{
    return attr_is_dummy(&event->attr);
}

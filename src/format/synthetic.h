/* Events that a tool makes from a trace, as perf lays them out. */
#pragma once

#include "format/event.h"

#define EVENT_TYPE_SYNTHETIC 0x80000000U

/* The config of such an event, and what its samples have as raw data. */
enum synthetic_kind {
    SYNTHETIC_PTWRITE, /* u32: the ip is exact; u64 payload */
    SYNTHETIC_MWAIT,   /* u32 0; u64 payload, like the next and PWRX */
    SYNTHETIC_PWRE,
    SYNTHETIC_EXSTOP, /* u32: the ip is exact */
    SYNTHETIC_PWRX,
    SYNTHETIC_CBR,   /* u8 ratio, u8 0, u8 the highest ratio without turbo, u8 0; u32 kHz; u32 0 */
    SYNTHETIC_PSB,   /* u32 0; u64 offset in the trace */
    SYNTHETIC_EVENT, /* u8 type, with bit 7 if it has an ip; u8 vector; u16 count of u64 type, data
                      */
    SYNTHETIC_INTERRUPT_FLAG, /* u32: bit 0 its new value, bit 1 set by a branch; u64 its target */
    SYNTHETIC_KINDS,
};

/* RECORD_AUXTRACE_ERROR. */
struct trace_error_record {
    uint32_t type;
    uint16_t misc;
    uint16_t size;
    uint32_t error_type; /* 1: an instruction trace */
    uint32_t code;
    int32_t cpu;
    int32_t pid;
    int32_t tid;
    uint32_t version; /* 0 lacks `time` */
    uint64_t ip;
    uint64_t time;
    char message[64];
};

/* Branches as from a trace: each sample is one, from its ip to its addr. */
static inline bool event_is_branch_trace(const struct event *event)
{
    return event->attr.type == PERF_TYPE_HARDWARE && !event->attr.freq &&
           event->attr.config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS &&
           event->attr.sample_period == 1;
}

static inline bool event_is_page_fault(const struct event *event)
{
    uint64_t config = event->attr.config;

    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
            config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* Whether the `addr` of its samples is worth a name. */
static inline bool event_has_named_address(const struct event *event)
{
    return event_samples(event, PERF_SAMPLE_ADDR) &&
           (event_is_page_fault(event) || event_is_branch_trace(event));
}

/* Any trace has these, and they say nothing about where its time went. */
static inline bool event_is_bookkeeping(const struct event *event)
{
    return event->attr.type == EVENT_TYPE_SYNTHETIC &&
           (event->attr.config == SYNTHETIC_CBR || event->attr.config == SYNTHETIC_PSB);
}

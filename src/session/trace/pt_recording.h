/* How Intel PT sits in a recording: its AUXTRACE_INFO, its clock, and overlapping snapshots. */
#pragma once

#include "decode/pt/decoder.h"
#include "format/header.h"

enum {
    AUXTRACE_INTEL_PT = 1
};

/* ns = zero + (tsc * multiplier >> shift) */
struct tsc_conversion {
    uint64_t zero;
    uint32_t multiplier;
    uint8_t shift;
};

struct pt_recording {
    const struct event *event; /* the one that traced */
    struct pt_clock_setup clock;
    struct tsc_conversion conversion;
    bool is_timed;
    bool is_per_cpu;
    bool has_snapshots;
    bool has_branches;
    uint64_t kernel_start;

    /* Without switch records, samples of sched_switch say whose code runs. Otherwise it is NULL. */
    const struct event *switch_event;
    uint32_t next_tid_offset; /* in their raw data */
};

MUST_CHECK int pt_recording_parse(const struct header *header, const struct record *info,
                                  struct pt_recording *recording);

static inline uint64_t tsc_to_ns(const struct tsc_conversion *conversion, uint64_t tsc)
{
    return conversion->zero +
           (uint64_t)((__uint128_t)tsc * conversion->multiplier >> conversion->shift);
}

/* 0 if the rate is not known. */
uint64_t ns_to_ticks(const struct tsc_conversion *conversion, uint64_t ns);

/* An aux_overlap_finder. */
ssize_t pt_find_overlap(struct trace_span *earlier, const struct trace_span *later);

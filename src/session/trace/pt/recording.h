/* How Intel PT sits in a recording: its AUXTRACE_INFO, its clock, and overlapping snapshots. */
#pragma once

#include "decode/pt/decoder.h"
#include "session/trace/trace_decoder.h"

/* ns = zero + (tsc * multiplier >> shift) */
struct tsc_conversion {
    uint64_t zero;
    uint32_t multiplier;
    uint8_t shift;
};

struct pt_recording {
    struct pt_clock_setup clock;
    struct tsc_conversion conversion;
    bool has_branches;
    uint64_t kernel_start;
};

/* Also tells `trace` what open() has to. */
MUST_CHECK int pt_recording_parse(struct aux_trace *trace, struct cursor info,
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

/* The tracing hardware of one imagined CPU: branches in, packets out, by libipt's encoder. */
#pragma once

#include "base/text.h"
#include "flow_file.h"

enum {
    NOMINAL_RATIO = 20, /* the TSC ticks at 2 GHz */
    CORE_RATIO = 30,    /* and the core at 3 */
    TSC_TICKS_PER_CTC = 100,
    MTC_PERIOD = 3,
    RETURN_STACK_DEPTH = 64,
};

struct trace_options {
    bool timed;
    bool cycles;
    bool per_cpu;
    bool full_returns;
    bool long_tnt;
    uint64_t psb_period;
};

struct tracer {
    const struct trace_options *options;
    struct text bytes; /* not yet in the recording */
    uint64_t offset;   /* of `bytes` in the stream */
    uint64_t psb_offset;
    uint64_t cycle;
    uint64_t reported_cycle;
    uint64_t last_ip;
    uint64_t tnt_bits;
    uint8_t tnt_count;
    uint64_t returns[RETURN_STACK_DEPTH]; /* a ring: a deep call pushes out the oldest */
    unsigned return_top;
    unsigned return_count;
};

static inline uint64_t tsc_at(uint64_t cycle)
{
    return cycle * NOMINAL_RATIO / CORE_RATIO;
}

/* The program gets this CPU, in the kernel. */
void tracer_start(struct tracer *tracer, uint64_t cycle);

void tracer_advance(struct tracer *tracer, uint64_t cycles);
void tracer_add(struct tracer *tracer, const struct flow_event *event);

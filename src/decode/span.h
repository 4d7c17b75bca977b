/* A piece of a hardware trace in memory. */
#pragma once

#include "base/error.h"

/* The kinds of trace that an AUXTRACE_INFO record can announce. */
enum {
    AUXTRACE_INTEL_PT = 1,
    AUXTRACE_CS_ETM = 3,
    AUXTRACE_ARM_SPE = 4,
};

/* The pieces of one unbroken stretch follow one another in an array. */
struct trace_span {
    const uint8_t *bytes;
    size_t size;
    uint64_t offset;    /* in the trace */
    uint64_t reference; /* the trace's clock when it was read */
};

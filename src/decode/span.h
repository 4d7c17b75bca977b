/* A piece of a hardware trace in memory. */
#pragma once

#include "base/error.h"

/* The pieces of one unbroken stretch follow one another in an array. */
struct trace_span {
    const uint8_t *bytes;
    size_t size;
    uint64_t offset;    /* in the trace */
    uint64_t reference; /* the trace's clock when it was read */
};

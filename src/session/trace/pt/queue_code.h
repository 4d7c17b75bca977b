/* The code that ran in one queue of a trace. A context's id is its struct thread_state. */
#pragma once

#include "decode/pt/blocks.h"
#include "session/trace/pt/recording.h"

struct queue_code {
    struct code_provider provider;
    struct schedule *schedule;
    const struct tsc_conversion *conversion; /* NULL without time */
    uint64_t fixed_time;                     /* what to ask the schedule about, without time */
    int32_t cpu;                             /* -1 if `tid` is always right */
    int32_t tid;
};

/* Sets the provider's functions. */
void queue_code_connect(struct queue_code *code);

static inline const struct thread_state *code_context_thread(uint64_t context_id)
{
    return (const struct thread_state *)(uintptr_t)context_id;
}

struct code_context code_context_of(const struct thread_state *thread);

/* What a thread's branches add up to: its call stack and its latest branches. */
#pragma once

#include "base/map.h"
#include "decode/flow.h"
#include "format/sample.h"

struct open_call {
    uint64_t return_address;
    bool ends_trace; /* a system call, say, whose return is not traced */
    bool is_interrupt;
};

struct thread_flow {
    VEC(struct open_call) calls;
    size_t branch_count; /* ever taken */
    size_t branch_capacity;
    struct sample_branch branches[]; /* a ring */
};

/* `flows` maps a key for each thread to its flow. */
MUST_CHECK int thread_flow_find(struct map *flows, uint64_t key, size_t branch_capacity,
                                struct thread_flow **flow);
void thread_flows_release(struct map *flows);

static inline void thread_flow_add_branch(struct thread_flow *flow, struct sample_branch branch)
{
    if (flow->branch_capacity)
        flow->branches[flow->branch_count++ % flow->branch_capacity] = branch;
}

MUST_CHECK int thread_flow_follow_calls(struct thread_flow *flow, const struct flow_event *branch);

/* Does both. */
MUST_CHECK int thread_flow_follow(struct thread_flow *flow, const struct flow_event *branch);

/* Writes `ip` and the first `depth` calls, with context markers, into up to `size` words. */
size_t thread_flow_callchain(const struct thread_flow *flow, size_t depth, uint64_t ip,
                             uint64_t kernel_start, uint64_t *words, size_t size);

/* The latest has an age of 0. */
static inline struct sample_branch thread_flow_branch(const struct thread_flow *flow, size_t age)
{
    return flow->branches[(flow->branch_count - 1 - age) % flow->branch_capacity];
}

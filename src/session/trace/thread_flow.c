#include "session/trace/thread_flow.h"

#include "format/branch_entry.h"

/* Calls that never return, as under longjmp in a loop, must not pile up for ever. */
enum {
    MAX_OPEN_CALLS = 1 << 20,
    MAX_RETURN_SEARCH = 1 << 12,
};

int thread_flow_find(struct map *flows, uint64_t key, size_t branch_capacity,
                     struct thread_flow **flow)
{
    if ((*flow = map_get_pointer(flows, key)))
        return 0;

    AUTO_FREE struct thread_flow *fresh =
        TRY_MEMORY(mem_zeroed(1, sizeof(*fresh) + branch_capacity * sizeof(struct sample_branch)));
    fresh->branch_capacity = branch_capacity;
    TRY(map_put_pointer(flows, key, fresh));
    *flow = TAKE(fresh);
    return 0;
}

void thread_flows_release(struct map *flows)
{
    map_each(slot, flows) {
        struct thread_flow *flow = (struct thread_flow *)(uintptr_t)slot->value;
        vec_release(&flow->calls);
        free(flow);
    }
    map_release(flows);
}

static int push_call(struct thread_flow *flow, struct open_call call)
{
    if (UNLIKELY(flow->calls.count == MAX_OPEN_CALLS)) {
        flow->calls.count /= 2;
        memcpy(flow->calls.items, flow->calls.items + flow->calls.count,
               flow->calls.count * sizeof(call));
    }
    return vec_push(&flow->calls, call);
}

/* A return may skip frames, and one that matches none changes nothing. */
static void return_to(struct thread_flow *flow, uint64_t address)
{
    size_t count = flow->calls.count;

    for (size_t i = count; i > count - MIN(count, MAX_RETURN_SEARCH); i--) {
        if (flow->calls.items[i - 1].return_address == address) {
            flow->calls.count = i - 1;
            return;
        }
    }
}

int thread_flow_follow_calls(struct thread_flow *flow, const struct flow_event *branch)
{
    uint16_t flags = branch->flags;

    if (flags & BRANCH_CALL) {
        struct open_call call = {branch->ip + branch->length, flags & BRANCH_TRACE_END,
                                 flags & BRANCH_ASYNC};
        return branch->value && branch->value != call.return_address ? push_call(flow, call) : 0;
    }
    if (flags & (BRANCH_RETURN | BRANCH_TRACE_BEGIN))
        return_to(flow, branch->value);
    while (flags & BRANCH_TRACE_BEGIN && flow->calls.count && vec_last(&flow->calls)->ends_trace)
        flow->calls.count--;
    return 0;
}

int thread_flow_follow(struct thread_flow *flow, const struct flow_event *branch)
{
    uint64_t flags = (branch->flags & BRANCH_IN_TX ? ENTRY_IN_TX : 0U) |
                     (branch->flags & BRANCH_TX_ABORT ? ENTRY_ABORT : 0U);

    thread_flow_add_branch(flow, (struct sample_branch){branch->ip, branch->value, flags});
    return thread_flow_follow_calls(flow, branch);
}

size_t thread_flow_callchain(const struct thread_flow *flow, size_t depth, uint64_t ip,
                             uint64_t kernel_start, uint64_t *words, size_t size)
{
    uint64_t context = 0;
    size_t count = 0;

    for (;; ip = flow->calls.items[--depth].return_address) {
        uint64_t wanted = ip >= kernel_start ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
        if (count + 1 + (wanted != context) > size)
            break;
        if (wanted != context)
            words[count++] = context = wanted;
        words[count++] = ip;
        if (!depth)
            break;
    }
    return count;
}

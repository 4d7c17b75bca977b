#include "session/trace/flow_sampler.h"

struct perf_event_attr flow_sampler_attr(const struct flow_sampler *sampler)
{
    const struct itrace_options *options = &sampler->aux->options;
    struct perf_event_attr attr = aux_trace_common_attr(sampler->aux);

    attr.config = PERF_COUNT_HW_INSTRUCTIONS;
    if (options->callchain_size)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (options->last_branch_size) {
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
    }
    return attr;
}

int flow_sampler_open(struct flow_sampler *sampler, struct aux_trace *aux, uint64_t kernel_start,
                      uint64_t period)
{
    const struct itrace_options *options = &aux->options;
    uint16_t filter = (options->only_calls ? BRANCH_CALL | BRANCH_ASYNC | BRANCH_TRACE_END : 0) |
                      (options->only_returns ? BRANCH_RETURN | BRANCH_TRACE_BEGIN : 0);

    *sampler = (struct flow_sampler){
        .aux = aux,
        .kernel_start = kernel_start,
        .branch_filter = filter ?: BRANCH_TAKEN,
        .branch_capacity = options->last_branch_size,
        .left_to_skip = options->skipped,
        .follows_threads = aux->feed->dispatcher.view->needs_call_depths ||
                           options->callchain_size || options->last_branch_size,
    };
    if (options->branches) {
        struct perf_event_attr attr = aux_trace_common_attr(aux);
        attr.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
        attr.sample_type |= PERF_SAMPLE_ADDR;
        TRY(aux_trace_add_event(aux, &attr, NULL, &sampler->branches));
    }
    if (options->instructions) {
        struct perf_event_attr attr = flow_sampler_attr(sampler);
        attr.sample_period = period;
        TRY(aux_trace_add_event(aux, &attr, NULL, &sampler->instructions));
    }
    return 0;
}

void flow_sampler_release(struct flow_sampler *sampler)
{
    thread_flows_release(&sampler->thread_flows);
}

int flow_sampler_enter_thread(struct flow_sampler *sampler, struct flow_place *place,
                              const struct thread_state *thread)
{
    int32_t tid = thread->label->tid;

    place->thread = thread;
    if (!sampler->follows_threads)
        return 0;

    /* Every CPU has an idle thread, and they all have tid 0. */
    uint64_t key = tid > 0 ? (uint32_t)tid : UINT64_C(1) << 32 | (uint32_t)place->cpu;
    return thread_flow_find(&sampler->thread_flows, key, sampler->branch_capacity, &place->flow);
}

int flow_sampler_add_callchain(const struct flow_sampler *sampler, const struct thread_flow *flow,
                               size_t depth, size_t size, struct sample *sample)
{
    uint64_t *words = TRY_MEMORY(feed_allocate(sampler->aux->feed, (size + 1) * sizeof(*words)));

    sample->callchain = words;
    sample->callchain_count = (uint32_t)thread_flow_callchain(
        flow, depth, sample->ip, sampler->kernel_start, words, size + 1);
    return 0;
}

int flow_sampler_add_branches(const struct flow_sampler *sampler, const struct thread_flow *flow,
                              size_t age, size_t size, struct sample *sample)
{
    size_t count = MIN(MIN(flow->branch_count, flow->branch_capacity) - age, size);
    struct sample_branch *branches =
        TRY_MEMORY(feed_allocate(sampler->aux->feed, size * sizeof(*branches)));

    for (size_t i = 0; i < count; i++)
        branches[i] = thread_flow_branch(flow, age + i);
    sample->branches = branches;
    sample->branch_count = (uint32_t)count;
    sample->branch_hw_index = UINT64_MAX;
    return 0;
}

int flow_sampler_expand(const struct flow_sampler *sampler, const struct flow_place *place,
                        const struct event *event, const struct flow_sample *brief,
                        struct sample *sample)
{
    const struct itrace_options *options = &sampler->aux->options;

    sample_reset(sample, event);
    flow_sample_expand(brief, place->thread->label, sample);
    if (options->callchain_size && event_samples(event, PERF_SAMPLE_CALLCHAIN))
        TRY(flow_sampler_add_callchain(sampler, place->flow, place->flow->calls.count,
                                       options->callchain_size, sample));
    if (options->last_branch_size && event_samples(event, PERF_SAMPLE_BRANCH_STACK))
        TRY(flow_sampler_add_branches(sampler, place->last_branches ?: place->flow, 0,
                                      options->last_branch_size, sample));
    return 0;
}

struct trace_error_record flow_place_error(const struct flow_place *place, uint64_t ip)
{
    const struct thread_label *label = place->thread ? place->thread->label : NULL;

    return (struct trace_error_record){.cpu = place->cpu,
                                       .pid = label ? label->pid : -1,
                                       .tid = label ? label->tid : -1,
                                       .ip = ip,
                                       .time = place->time};
}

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
    return thread_flow_find(&sampler->thread_flows, key, sampler->aux->options.last_branch_size,
                            &place->flow);
}

int flow_sampler_expand(const struct flow_sampler *sampler, const struct flow_place *place,
                        const struct event *event, const struct flow_sample *brief,
                        struct sample *sample)
{
    const struct itrace_options *options = &sampler->aux->options;
    struct feed *feed = sampler->aux->feed;

    sample_reset(sample, event);
    flow_sample_expand(brief, place->thread->label, sample);
    if (event_samples(event, PERF_SAMPLE_CALLCHAIN)) {
        size_t size = options->callchain_size + 1;
        uint64_t *words = TRY_MEMORY(feed_allocate(feed, size * sizeof(*words)));
        sample->callchain = words;
        sample->callchain_count = (uint32_t)thread_flow_callchain(
            place->flow, sample->ip, sampler->kernel_start, words, size);
    }
    if (event_samples(event, PERF_SAMPLE_BRANCH_STACK)) {
        struct sample_branch *branches =
            TRY_MEMORY(feed_allocate(feed, options->last_branch_size * sizeof(*branches)));
        sample->branches = branches;
        sample->branch_count =
            (uint32_t)thread_flow_last_branches(place->last_branches ?: place->flow, branches);
        sample->branch_hw_index = UINT64_MAX;
    }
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

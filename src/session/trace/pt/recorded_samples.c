/*
 * --itrace=G and L: call chains and last branches for the samples that were recorded beside the
 * trace. Each such event gets a twin that has those fields, and that takes its samples.
 */
#include "session/trace/pt/pt_trace.h"

/* The kernel writes a sample a while after the event, and so many branches may lie between. */
enum {
    BRANCHES_IN_HANDLER = 1024
};

int pt_add_twins(struct pt_trace *pt)
{
    const struct aux_trace *trace = pt->aux;
    const struct itrace_options *options = &trace->options;
    const struct header *header = trace->feed->header;
    uint64_t fields = (options->added_callchain_size ? PERF_SAMPLE_CALLCHAIN : 0U) |
                      (options->added_last_branch_size ? PERF_SAMPLE_BRANCH_STACK : 0U);

    pt->sampler.follows_threads |= fields != 0;
    if (options->added_last_branch_size)
        pt->sampler.branch_capacity =
            MAX(pt->sampler.branch_capacity, options->added_last_branch_size + BRANCHES_IN_HANDLER);

    for (size_t i = 0; i < header->events.count; i++) {
        const struct event *event = header->events.items[i];
        struct perf_event_attr attr = event->attr;
        const struct event *twin;

        if (!(fields & ~attr.sample_type) || event->is_synthesized || event_is_dummy(event) ||
            attr.type == trace->tracer->attr.type || attr.aux_output ||
            event_samples(event, PERF_SAMPLE_READ))
            continue;
        if (fields & ~attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
        attr.sample_type |= fields;
        attr.size = MIN(attr.size, sizeof(attr));
        TRY(aux_trace_add_event(trace, &attr, event->name, &twin));
        TRY(map_put_pointer(&pt->twins, event->index, twin));
    }
    return 0;
}

/* How many of the open calls were open at `ip`, before the kernel came to take the sample. */
static size_t depth_at(const struct thread_flow *flow, uint64_t ip, uint64_t kernel_start)
{
    for (size_t depth = flow->calls.count; depth; depth--) {
        const struct open_call *call = &flow->calls.items[depth - 1];

        if (call->return_address < kernel_start)
            return depth - (call->is_interrupt && ip < kernel_start);
        if (call->return_address == ip)
            return depth - 1;
    }
    return 0;
}

/* Likewise, how many of the latest branches came after it. */
static size_t branches_since(const struct thread_flow *flow, uint64_t ip, uint64_t kernel_start)
{
    size_t count = MIN(flow->branch_count, flow->branch_capacity);
    uint64_t next_from = 0;

    for (size_t age = 0; age < count; age++) {
        struct sample_branch branch = thread_flow_branch(flow, age);
        bool leads_to_user = branch.to && branch.to < kernel_start;
        bool leads_to_ip = ip >= branch.to && ip <= next_from;

        if (leads_to_user || (ip >= kernel_start && (leads_to_ip || branch.from < kernel_start)))
            return age;
        next_from = branch.from;
    }
    return count;
}

int pt_feed_as_twin(struct pt_trace *pt, struct timed_record timed, const struct event *twin)
{
    const struct itrace_options *options = &pt->aux->options;
    const uint64_t kernel_start = pt->sampler.kernel_start;
    const uint64_t added = twin->attr.sample_type & ~timed.event->attr.sample_type;
    struct feed *feed = pt->aux->feed;
    const struct thread_state *thread;
    struct sample sample = {0};

    /* A synthesized sample keeps no recorded bytes alive. */
    void *record = TRY_MEMORY(feed_allocate(feed, timed.record->size));
    if (sample_parse(timed.event, memcpy(record, timed.record, timed.record->size), &sample) < 0)
        return feed_stop_at_damage(feed, timed.record);
    sample.event = twin;
    sample.sample_type = twin->attr.sample_type;
    sample.id = twin->ids.items[0];

    struct flow_place place = {.cpu = sample.cpu};
    TRY(thread_cache_find(&feed->dispatcher.threads, thread_ids(sample.pid, sample.tid),
                          pt->aux->epoch, &thread));
    TRY(flow_sampler_enter_thread(&pt->sampler, &place, thread));
    if (added & PERF_SAMPLE_CALLCHAIN)
        TRY(flow_sampler_add_callchain(&pt->sampler, place.flow,
                                       depth_at(place.flow, sample.ip, kernel_start),
                                       options->added_callchain_size, &sample));
    if (added & PERF_SAMPLE_BRANCH_STACK)
        TRY(flow_sampler_add_branches(&pt->sampler, place.flow,
                                      branches_since(place.flow, sample.ip, kernel_start),
                                      options->added_last_branch_size, &sample));
    return feed_synthesized_sample(feed, &sample, thread);
}

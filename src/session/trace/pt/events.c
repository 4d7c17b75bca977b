#include "session/trace/pt/events.h"

static int add_sampled_events(struct pt_trace *pt, struct perf_event_attr attr)
{
    const struct itrace_options *options = &pt->aux->options;

    if (options->callchain_size)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    if (options->last_branch_size) {
        attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX;
    }
    attr.config = PERF_COUNT_HW_INSTRUCTIONS;
    if (options->instructions) {
        struct perf_event_attr periodic = attr;
        periodic.sample_period = options->unit == ITRACE_NANOSECONDS
                                     ? ns_to_ticks(&pt->recording.conversion, options->period)
                                     : options->period;
        TRY(aux_trace_add_event(pt->aux, &periodic, NULL, &pt->instructions));
    }
    if (options->transactions)
        TRY(aux_trace_add_event(pt->aux, &attr, "transactions", &pt->transactions));

    static const struct {
        enum synthetic_kind kind;
        const char *name;
    } kinds[] = {{SYNTHETIC_PTWRITE, "ptwrite"}, {SYNTHETIC_CBR, "cbr"},
                 {SYNTHETIC_PSB, "psb"},         {SYNTHETIC_MWAIT, "mwait"},
                 {SYNTHETIC_PWRE, "pwre"},       {SYNTHETIC_EXSTOP, "exstop"},
                 {SYNTHETIC_PWRX, "pwrx"}};
    enum {
        CONFIG_POWER_EVENTS = 1 << 4,
        KINDS_OF_ANY_TRACE = 3
    };
    bool has_power = pt->aux->tracer->attr.config & CONFIG_POWER_EVENTS;

    attr.type = EVENT_TYPE_SYNTHETIC;
    attr.sample_type |= PERF_SAMPLE_RAW;
    for (size_t i = 0; i < (has_power ? COUNT_OF(kinds) : KINDS_OF_ANY_TRACE); i++) {
        attr.config = kinds[i].kind;
        if (kinds[i].kind == SYNTHETIC_PTWRITE ? options->ptwrites : options->power_events)
            TRY(aux_trace_add_event(pt->aux, &attr, kinds[i].name, &pt->synthetic[kinds[i].kind]));
    }
    return 0;
}

int pt_add_events(struct aux_trace *trace)
{
    struct pt_trace *pt = trace->decoder_state;
    struct itrace_options *options = &pt->aux->options;
    struct perf_event_attr attr = aux_trace_common_attr(trace);

    if (options->instructions && options->unit != ITRACE_INSTRUCTIONS) {
        uint64_t ticks = options->unit == ITRACE_TICKS
                             ? options->period
                             : ns_to_ticks(&pt->recording.conversion, options->period);
        pt->period_ticks = ticks ? UINT64_C(1) << (63 - __builtin_clzll(ticks)) : 0;
    }
    pt->branch_filter = (options->only_calls ? BRANCH_CALL | BRANCH_ASYNC | BRANCH_TRACE_END : 0) |
                        (options->only_returns ? BRANCH_RETURN | BRANCH_TRACE_BEGIN : 0);
    pt->branch_filter = pt->branch_filter ?: BRANCH_TAKEN;
    pt->left_to_skip = options->skipped;
    pt->follows_threads = trace->feed->dispatcher.view->needs_call_depths ||
                          options->callchain_size || options->last_branch_size;

    if (options->branches) {
        struct perf_event_attr branches = attr;
        branches.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
        branches.sample_type |= PERF_SAMPLE_ADDR;
        TRY(aux_trace_add_event(pt->aux, &branches, NULL, &pt->branches));
    }
    return add_sampled_events(pt, attr);
}

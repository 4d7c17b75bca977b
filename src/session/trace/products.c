#include "session/trace/products.h"

#include "format/event_name.h"
#include "session/trace/thread_flow.h"

#include <stdio.h>

/* perf's distance between a recorded event's id and those that it makes up. */
static const uint64_t FIRST_ID_OFFSET = 1000000000;

static struct perf_event_attr common_attr(const struct pt_recording *recording)
{
    const uint64_t fixed_fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                  PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                  PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_IDENTIFIER;
    const struct perf_event_attr *tracer = &recording->event->attr;
    uint64_t type = (tracer->sample_type & fixed_fields & ~(uint64_t)PERF_SAMPLE_TIME) |
                    PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD;

    if (recording->is_timed)
        type |= PERF_SAMPLE_TIME;
    if (!recording->is_per_cpu)
        type &= ~(uint64_t)PERF_SAMPLE_CPU;
    return (struct perf_event_attr){.type = PERF_TYPE_HARDWARE,
                                    .sample_type = type,
                                    .sample_period = 1,
                                    .read_format = tracer->read_format,
                                    .exclude_user = tracer->exclude_user,
                                    .exclude_kernel = tracer->exclude_kernel,
                                    .exclude_hv = tracer->exclude_hv,
                                    .exclude_host = tracer->exclude_host,
                                    .exclude_guest = tracer->exclude_guest,
                                    .sample_id_all = tracer->sample_id_all};
}

/* Without a `name`, it gets that of its attr. */
static int add_event(const struct products *products, struct header *header,
                     const struct perf_event_attr *attr, const char *name,
                     const struct event **added)
{
    const struct event *tracer = products->recording.event;
    uint64_t id = (tracer->ids.count ? tracer->ids.items[0] : 0) + FIRST_ID_OFFSET;
    AUTO_TEXT struct text default_name = {0};
    struct event *event;

    while (!id || header_event_by_id(header, id))
        id++;
    TRY(event_name_from_attr(attr, &default_name));
    TRY(header_add_event(header, attr, PERF_ATTR_SIZE_VER2, &event));
    event->is_synthesized = true;
    *added = event;
    TRY(event_set_name(event, name ?: text_string(&default_name)));
    return header_add_id(header, event, id);
}

static int add_sampled_events(struct products *products, struct header *header,
                              struct perf_event_attr attr)
{
    const struct itrace_options *options = &products->options;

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
                                     ? ns_to_ticks(&products->recording.conversion, options->period)
                                     : options->period;
        TRY(add_event(products, header, &periodic, NULL, &products->instructions));
    }
    if (options->transactions)
        TRY(add_event(products, header, &attr, "transactions", &products->transactions));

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
    bool has_power = products->recording.event->attr.config & CONFIG_POWER_EVENTS;

    attr.type = EVENT_TYPE_SYNTHETIC;
    attr.sample_type |= PERF_SAMPLE_RAW;
    for (size_t i = 0; i < (has_power ? COUNT_OF(kinds) : KINDS_OF_ANY_TRACE); i++) {
        attr.config = kinds[i].kind;
        if (kinds[i].kind == SYNTHETIC_PTWRITE ? options->ptwrites : options->power_events)
            TRY(add_event(products, header, &attr, kinds[i].name,
                          &products->synthetic[kinds[i].kind]));
    }
    return 0;
}

int products_plan(struct products *products, struct header *header, bool needs_depths)
{
    struct itrace_options *options = &products->options;
    struct perf_event_attr attr = common_attr(&products->recording);

    if (options->instructions && options->unit != ITRACE_INSTRUCTIONS) {
        uint64_t ticks = options->unit == ITRACE_TICKS
                             ? options->period
                             : ns_to_ticks(&products->recording.conversion, options->period);
        products->period_ticks = ticks ? UINT64_C(1) << (63 - __builtin_clzll(ticks)) : 0;
    }
    products->branch_filter =
        (options->only_calls ? BRANCH_CALL | BRANCH_ASYNC | BRANCH_TRACE_END : 0) |
        (options->only_returns ? BRANCH_RETURN | BRANCH_TRACE_BEGIN : 0);
    products->branch_filter = products->branch_filter ?: BRANCH_TAKEN;
    products->left_to_skip = options->skipped;
    products->follows_threads =
        needs_depths || options->callchain_size || options->last_branch_size;

    if (options->branches) {
        struct perf_event_attr branches = attr;
        branches.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
        branches.sample_type |= PERF_SAMPLE_ADDR;
        TRY(add_event(products, header, &branches, NULL, &products->branches));
    }
    return add_sampled_events(products, header, attr);
}

void products_release(struct products *products)
{
    thread_flows_release(&products->thread_flows);
    block_cache_release(&products->blocks);
}

int products_report_error(struct products *products, enum flow_error error,
                          struct trace_error_record record)
{
    static const char *const messages[] = {
        [FLOW_BAD_PACKET] = "Bad packet",
        [FLOW_NO_CODE] = "Failed to get instruction",
        [FLOW_MISMATCH] = "Trace doesn't match instruction",
        [FLOW_OVERFLOW] = "Overflow packet",
        [FLOW_LOST_DATA] = "Lost trace data",
        [FLOW_ENDLESS_LOOP] = "Never-ending loop (refer perf config intel-pt.max-loops)",
    };
    const struct itrace_options *options = &products->options;

    if (!options->errors || (error == FLOW_OVERFLOW && options->hides_overflows) ||
        (error == FLOW_LOST_DATA && options->hides_losses))
        return 0;

    record.type = RECORD_AUXTRACE_ERROR;
    record.size = sizeof(record);
    record.error_type = record.version = 1;
    record.code = error;
    snprintf(record.message, sizeof(record.message), "%s", messages[error]);
    return feed_synthesized_record(products->feed, (const struct record *)&record);
}

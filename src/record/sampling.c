#include "record/sampling.h"

#include "base/clock.h"

#include <inttypes.h>

enum {
    DEFAULT_FREQUENCY = 4000,
    DEFAULT_STACK_COPY_SIZE = 8192,
    FIXED_SAMPLE_SIZE = 64,
    USUAL_CALLCHAIN_SIZE = 32 * sizeof(uint64_t),
    HIGHEST_LIKELY_RATE = 100000,
};

/* The registers that an unwinder may need, as bits numbered by the kernel's asm/perf_regs.h. */
#if defined(__x86_64__)
#define UNWIND_REGISTERS UINT64_C(0xff0fff) /* all but ds, es, fs and gs, which it refuses */
#elif defined(__aarch64__)
#define UNWIND_REGISTERS UINT64_C(0x1ffffffff) /* x0 to x30, sp and pc */
#else
#define UNWIND_REGISTERS 0
#endif

static int choose_frequency(const struct record_options *options, const struct policy *policy,
                            uint64_t *frequency)
{
    uint64_t limit = (uint64_t)policy->max_sample_rate;
    uint64_t wanted = options->frequency ? options->frequency : DEFAULT_FREQUENCY;

    *frequency = MIN(wanted, limit);
    if (wanted <= limit || wanted == RECORD_MAX_FREQUENCY)
        return 0;
    if (options->strict_frequency)
        return failure(ERANGE,
                       "%" PRIu64
                       " Hz is above kernel.perf_event_max_sample_rate, which is %" PRIu64
                       "; lower -F, or raise that with sysctl",
                       wanted, limit);
    notify(options->notifier,
           "sampling at %" PRIu64 " Hz, not %" PRIu64
           ": kernel.perf_event_max_sample_rate allows no more",
           limit, wanted);
    return 0;
}

static void ask_for_stacks(struct perf_event_attr *attr, const struct record_options *options)
{
    if (options->call_graph == CALL_GRAPH_NONE)
        return;

    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->sample_max_stack = options->max_stack;
    if (options->call_graph == CALL_GRAPH_DWARF) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->exclude_callchain_user = 1;
        attr->sample_regs_user = UNWIND_REGISTERS;
        attr->sample_stack_user =
            options->stack_copy_size ? options->stack_copy_size : DEFAULT_STACK_COPY_SIZE;
    }
}

static void ask_for_samples(struct perf_event_attr *attr, const struct record_options *options,
                            uint64_t frequency)
{
    attr->disabled = attr->enable_on_exec = 1;
    attr->inherit = !options->no_inherit;
    attr->sample_id_all = 1;
    attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (options->sample_cpu)
        attr->sample_type |= PERF_SAMPLE_CPU;

    /* With a fixed period, PERF_SAMPLE_PERIOD would make a software event sample every hit. */
    if (frequency) {
        attr->freq = 1;
        attr->sample_freq = frequency;
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    } else {
        attr->sample_period = options->period;
    }
    ask_for_stacks(attr, options);
}

static void ask_for_side_band(struct perf_event_attr *attr, const struct record_options *options)
{
    attr->task = attr->comm = attr->comm_exec = 1;
    attr->mmap = attr->mmap2 = attr->ksymbol = 1;
    attr->build_id = !options->no_build_ids;
    /* perf's unwinder finds the unwind tables through mappings that are not executable. */
    attr->mmap_data = options->call_graph == CALL_GRAPH_DWARF;
}

static int parse_events(const struct record_options *options, struct event_specs *specs)
{
    vec_each(list, &options->events)
        TRY(event_specs_parse(specs, *list));
    if (specs->list.count)
        return 0;

    TRY(event_specs_parse(specs, "cycles"));
    specs->list.items[0].wants_most_precise = true;
    return 0;
}

int sampling_plan(const struct record_options *options, const struct policy *policy,
                  struct event_specs *specs)
{
    if (options->frequency && options->period)
        return failure(EINVAL, "-F and -c both say how often to sample; give only one");
    if (options->call_graph == CALL_GRAPH_DWARF && !UNWIND_REGISTERS)
        return failure(ENOTSUP, "DWARF stacks need x86-64 or arm64; use --call-graph fp");
    TRY(parse_events(options, specs));

    uint64_t frequency = 0;
    if (!options->period)
        TRY(choose_frequency(options, policy, &frequency));
    vec_each(spec, &specs->list) {
        ask_for_samples(&spec->attr, options, frequency);
        if (specs->list.count > 1)
            spec->attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    }
    ask_for_side_band(&specs->list.items[0].attr, options);
    return 0;
}

uint64_t sampling_sample_size(const struct perf_event_attr *attr)
{
    return FIXED_SAMPLE_SIZE + attr->sample_stack_user +
           (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? USUAL_CALLCHAIN_SIZE : 0) +
           __builtin_popcountll(attr->sample_regs_user) * sizeof(uint64_t);
}

static uint64_t samples_per_second(const struct perf_event_attr *attr)
{
    /* Clocks count nanoseconds, and few other events are much more frequent. */
    return attr->freq ? attr->sample_freq
                      : MIN(NS_PER_SECOND / attr->sample_period, HIGHEST_LIKELY_RATE);
}

uint64_t sampling_bytes_per_second(const struct event_specs *specs)
{
    uint64_t total = 0;
    vec_each(spec, &specs->list)
        total += samples_per_second(&spec->attr) * sampling_sample_size(&spec->attr);
    return total;
}

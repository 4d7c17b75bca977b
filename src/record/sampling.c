#include "record/sampling.h"

#include "base/clock.h"
#include "format/captures.h"
#include "format/event.h"
#include "kernel/intel_groups.h"
#include "kernel/trial.h"
#include "record/rewrite/wakeups.h"
#include "record/sample_fields.h"
#include "record/trace/trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    DEFAULT_FREQUENCY = 4000,
    FIXED_SAMPLE_SIZE = 64,
    USUAL_CALLCHAIN_SIZE = 32 * sizeof(uint64_t),
    BRANCH_STACK_SIZE = 32 * sizeof(struct perf_branch_entry),
    HIGHEST_LIKELY_RATE = 100000,
    SYSTEM_CALL_RATE_FACTOR = 4, /* they can be that much more frequent */
};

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

static bool copies_stacks(enum call_graph mode)
{
    return mode == CALL_GRAPH_DWARF || mode == CALL_GRAPH_AUTO;
}

static void ask_for_stacks(struct perf_event_attr *attr, const struct record_options *options)
{
    if (options->call_graph == CALL_GRAPH_NONE)
        return;

    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->sample_max_stack = options->max_stack;
    if (copies_stacks(options->call_graph)) {
        uint32_t usual_size =
            options->call_graph == CALL_GRAPH_AUTO ? SMALL_AUTO_COPY_SIZE : DEFAULT_STACK_COPY_SIZE;
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->exclude_callchain_user = 1;
        attr->sample_regs_user = SAMPLED_REGISTERS;
        attr->sample_stack_user = options->stack_copy_size ?: usual_size;
    } else if (options->call_graph == CALL_GRAPH_FRAME_POINTERS && !options->kernel_callchains) {
        /* A leaf function keeps its return address there, and not on the stack. */
        attr->sample_regs_user = LINK_REGISTER;
    }
}

static int find_call_graph(const char *name, enum call_graph *mode)
{
    static const char *const names[] = {
        [CALL_GRAPH_NONE] = "no", [CALL_GRAPH_FRAME_POINTERS] = "fp", [CALL_GRAPH_DWARF] = "dwarf",
        [CALL_GRAPH_LBR] = "lbr", [CALL_GRAPH_AUTO] = "auto",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i] && strcmp(name, names[i]) == 0) {
            *mode = (enum call_graph)i;
            return 0;
        }
    }
    return failure(EINVAL, "'%.100s' is not a supported call-graph; use auto, fp, dwarf, lbr or no",
                   name);
}

/* Makes a copy of the options say what the event's own terms do. */
static int apply_terms(const struct event_spec *spec, struct record_options *options)
{
    const struct event_terms *terms = &spec->terms;
    const char *mode = terms->call_graph;

    if (terms->time == EVENT_OFF)
        return failure(ENOTSUP, "the term time=0 is not supported; leave it out");
    if (terms->stack_size > MAX_STACK_COPY_SIZE || terms->max_stack > UINT16_MAX)
        return failure(ERANGE, "the most for stack-size is %d, and for max-stack %d",
                       MAX_STACK_COPY_SIZE, UINT16_MAX);
    if (mode)
        TRY(find_call_graph(mode, &options->call_graph));
    if (terms->max_stack && !mode && options->call_graph == CALL_GRAPH_NONE)
        options->call_graph = CALL_GRAPH_FRAME_POINTERS;
    if (terms->max_stack)
        options->max_stack = terms->max_stack;
    if (terms->stack_size)
        options->stack_copy_size = align_up(terms->stack_size, sizeof(uint64_t));
    if (terms->period || terms->frequency) {
        options->period = terms->period;
        options->frequency = terms->frequency;
    }
    if (terms->inherit != EVENT_UNCHOSEN)
        options->no_inherit = terms->inherit == EVENT_OFF;
    return 0;
}

/* Each hit of these is worth a sample. */
static bool marks_a_place(const struct event_spec *spec)
{
    return spec->attr.type == PERF_TYPE_TRACEPOINT || spec->attr.type == PERF_TYPE_BREAKPOINT ||
           spec->probe_path;
}

static int ask_for_rate(struct event_spec *spec, const struct record_options *options,
                        const struct policy *policy, uint64_t frequency)
{
    struct perf_event_attr *attr = &spec->attr;
    bool has_own_rate =
        spec->terms.frequency || (options->frequency && !options->may_lower_frequency);

    /* With a fixed period, PERF_SAMPLE_PERIOD would make a software event sample every hit. */
    uint64_t period = options->period ?: has_own_rate ? 0 : spec->terms.usual_period;
    if (period || (!has_own_rate && marks_a_place(spec))) {
        attr->sample_period = period ?: 1;
        if (attr->type == PERF_TYPE_TRACEPOINT && attr->sample_period == 1)
            attr->sample_type |= PERF_SAMPLE_PERIOD;
        return 0;
    }
    if (spec->terms.frequency)
        TRY(choose_frequency(options, policy, &frequency));
    attr->freq = 1;
    attr->sample_freq = frequency;
    attr->sample_type |= PERF_SAMPLE_PERIOD;
    return 0;
}

/* A switch happens in the kernel, has no branches, and is written only with a call chain. */
static void suit_to_switches(struct record_options *options)
{
    if (options->call_graph != CALL_GRAPH_FRAME_POINTERS)
        options->call_graph = CALL_GRAPH_AUTO;
    options->user_callchains |= options->all_user;
    options->all_user = options->all_kernel = false;
    options->branches = options->interrupt_registers = 0;
}

static int ask_for_samples(struct event_spec *spec, struct record_options options,
                           const struct policy *policy, uint64_t frequency)
{
    struct perf_event_attr *attr = &spec->attr;

    if (spec->tool || spec->is_uncore)
        return failure(EINVAL, "it can be counted but not sampled; use 'perk stat'");
    if (options.off_cpu && options.call_graph == CALL_GRAPH_NONE)
        options.call_graph = CALL_GRAPH_AUTO;
    TRY(apply_terms(spec, &options));
    if (trace_hardware_of(spec))
        options.call_graph = CALL_GRAPH_NONE; /* it takes no samples; the trace has the calls */
    if (spec->is_off_cpu || spec->is_wakeups)
        suit_to_switches(&options);
    spec->is_unwound_live = options.call_graph == CALL_GRAPH_AUTO;
    if (spec->is_unwound_live && options.user_registers)
        return failure(EINVAL,
                       "--call-graph auto and --off-cpu keep no registers; drop --user-regs");
    if (spec->is_unwound_live && options.tail_synthesize)
        return failure(
            EINVAL,
            "unwinding while recording needs the mappings from the start; drop --tail-synthesize");
    if (copies_stacks(options.call_graph) && !SAMPLED_REGISTERS)
        return failure(ENOTSUP, "DWARF stacks need x86-64 or arm64; use --call-graph fp");

    /* A precise sample has the registers of one moment, and the stack of a later one. */
    spec->wants_most_precise &= options.needs_precision || !copies_stacks(options.call_graph);
    if (attr->precise_ip && copies_stacks(options.call_graph) && attr->type != PERF_TYPE_SOFTWARE)
        notify(options.notifier, "with a p, '%s' can get wrong stacks around calls", spec->name);

    attr->disabled = !spec->is_member;
    attr->enable_on_exec = attr->disabled && !target_names_any(&options.target) &&
                           (!options.delay_ms || attr_is_dummy(attr));
    attr->inherit = !options.no_inherit;
    attr->sample_id_all = 1;
    attr->wakeup_events = options.is_unbuffered;
    attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
    attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    if (options.sample_cpu || target_is_whole_cpus(&options.target))
        attr->sample_type |= PERF_SAMPLE_CPU;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
    ask_for_stacks(attr, &options);
    TRY(ask_for_rate(spec, &options, policy, frequency));
    if (options.no_period)
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
    return sample_fields_ask(spec, &options);
}

/* The first event of the group that can take samples. Returns the group's end if none can. */
static size_t find_sampler(const struct event_specs *specs, size_t leader)
{
    size_t end = leader + event_specs_group_size(specs, leader);

    while (leader < end && intel_groups_forbid_sampling(specs, leader))
        leader++;
    return leader;
}

/* With S only one event samples, and each sample has the counts of the whole group. */
static int ask_for_counts(struct event_specs *specs, size_t index)
{
    size_t leader = event_specs_leader(specs, index), size = event_specs_group_size(specs, leader);
    size_t sampler = find_sampler(specs, leader);
    struct event_spec *spec = &specs->list.items[index];
    struct perf_event_attr *attr = &spec->attr;
    bool is_read = specs->list.items[leader].samples_group;

    if (sampler == leader + size)
        return failure(EINVAL,
                       "event '%.200s' can be counted but not sampled; use 'perk stat', or read it "
                       "with another, as in '{cycles,%.200s}:S'",
                       spec[size - 1].name, spec[size - 1].name);
    if (is_read ? index != sampler : intel_groups_forbid_sampling(specs, index)) {
        attr->sample_type |= is_read ? specs->list.items[sampler].attr.sample_type : 0;
        attr->sample_regs_intr |= is_read ? specs->list.items[sampler].attr.sample_regs_intr : 0;
        attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        attr->freq = 0;
        attr->sample_period = 0;
        attr->precise_ip = 0; /* which Intel's driver refuses to an event without samples */
    }
    if (!is_read)
        return 0;
    attr->sample_type |= PERF_SAMPLE_READ;
    attr->inherit = 0; /* before Linux 6.12 the kernel refuses the two together */
    if (size > 1)
        attr->read_format = (attr->read_format & ~(uint64_t)PERF_FORMAT_LOST) | PERF_FORMAT_GROUP;
    return 0;
}

/*
 * Only an event that is open on every CPU, in every task and from the start sees all mappings. On
 * whole CPUs, sampling starts after the processes have been listed.
 */
static bool sees_everything(const struct event_spec *spec, const struct record_options *options)
{
    return !spec->cpus.numbers.count && spec->terms.inherit != EVENT_OFF && !options->delay_ms &&
           !target_is_whole_cpus(&options->target);
}

static void ask_for_side_band(struct perf_event_attr *attr, const struct event_specs *specs,
                              const struct record_options *options)
{
    attr->task = attr->comm = attr->comm_exec = 1;
    attr->mmap = attr->mmap2 = attr->ksymbol = 1;
    attr->build_id = !options->no_build_ids;
    attr->context_switch = options->switch_events;
    attr->namespaces = options->namespaces;
    attr->cgroup = !!(options->sample_fields & PERF_SAMPLE_CGROUP);
    attr->mmap_data = !!(options->sample_fields & PERF_SAMPLE_ADDR);
    /* perf's unwinder finds the unwind tables through mappings that are not executable. */
    vec_each(spec, &specs->list)
        attr->mmap_data |= spec->attr.sample_stack_user && !spec->is_unwound_live;
    if (options->data_mappings != EVENT_UNCHOSEN)
        attr->mmap_data = options->data_mappings == EVENT_ON;
}

/* A lone event falls back to the clock as it opens. Several must do so together, beforehand. */
static bool has_kind_without_samples(const struct event_specs *specs)
{
    vec_each(spec, &specs->list) {
        int result = spec->core_type ? trial_open(spec, NS_PER_MS) : 0;
        if (result == -ENOENT || result == -EOPNOTSUPP)
            return true;
    }
    return false;
}

static int parse_events(const struct record_options *options, struct event_specs *specs)
{
    char not_own[32];

    snprintf(not_own, sizeof(not_own), "common_pid != %d", getpid());
    for (size_t i = 0; i < options->events.count; i++) {
        const char *text = options->events.items[i];

        TRY((options->times_calls ? call_events_parse_begins : event_specs_parse)(specs, text));
        vec_each(filter, &options->filters) {
            if (filter->lists_before == i + 1)
                TRY(event_specs_filter(specs, filter->text ?: not_own));
        }
        if (options->times_calls)
            TRY(call_events_add_ends(specs, text, options->call_end));
    }
    if (options->sample_fields & PERF_SAMPLE_DATA_SRC)
        TRY(intel_groups_add_loads_aux(specs));
    if (specs->list.count)
        return intel_groups_add_slots(specs, 0);

    /* Blocked time is best seen beside running time. */
    TRY(event_specs_parse(specs, options->off_cpu ? "cpu-clock" : "cycles"));
    if (has_kind_without_samples(specs)) {
        notify(options->notifier, "not every kind of core can sample cycles; using cpu-clock");
        event_specs_truncate(specs, 0);
        specs->written_count = 0;
        TRY(event_specs_parse(specs, "cpu-clock"));
    }
    vec_each(spec, &specs->list)
        spec->wants_most_precise = true;
    return 0;
}

/* By the flags with which node, java and Python are told to write one. */
static bool asks_for_jit_dump(char *const *words)
{
    static const char *const flags[] = {"--perf-prof", "--perf_prof", "libperf-jvmti", "perf_jit"};

    for (; words && *words; words++) {
        for (size_t i = 0; i < COUNT_OF(flags); i++) {
            if (strstr(*words, flags[i]))
                return true;
        }
    }
    return false;
}

static void note_lone_groups(const struct event_specs *specs, const struct record_options *options)
{
    bool has_any = false;

    vec_each(spec, &specs->list)
        has_any |= spec->samples_group;
    if (has_any && !options->no_inherit && !target_is_whole_cpus(&options->target))
        notify(options->notifier, "with :S, threads and children that start from now on are not "
                                  "sampled; -a misses none");
}

int sampling_plan(const struct record_options *options, const struct policy *policy,
                  struct event_specs *specs)
{
    if (options->frequency && options->period)
        return failure(EINVAL, "-F and -c both say how often to sample; give only one");
    specs->unwinds_stacks = copies_stacks(options->call_graph) ||
                            (options->off_cpu && options->call_graph == CALL_GRAPH_NONE);
    specs->notifier = options->notifier;
    TRY(parse_events(options, specs));
    if (options->off_cpu)
        TRY(wakeups_plan(specs, policy->has_perfmon || policy->paranoid < 0));

    size_t tracker = sees_everything(&specs->list.items[0], options) && !trace_setup_find(specs)
                         ? 0
                         : specs->list.count;
    if (tracker)
        TRY(event_specs_parse(specs, "dummy/period=1,call-graph=no,name=dummy:u/u"));

    /* Times are compared with a jitdump's, and with that at which the recorder cuts off a wait. */
    bool needs_monotonic_clock =
        options->off_cpu || (asks_for_jit_dump(options->command_line) && !trace_setup_find(specs));
    uint64_t frequency = 0;
    if (!options->period)
        TRY(choose_frequency(options, policy, &frequency));
    for (size_t i = 0; i < specs->list.count; i++) {
        struct event_spec *spec = &specs->list.items[i];
        int result = ask_for_samples(spec, *options, policy, frequency);
        if (result < 0)
            return failure_context(result, "event '%.200s'", spec->name);
        if (!spec->attr.use_clockid && needs_monotonic_clock) {
            spec->attr.use_clockid = 1;
            spec->attr.clockid = CLOCK_MONOTONIC;
        }
        if (options->off_cpu && attr_is_clock(&spec->attr) && !options->no_period)
            spec->attr.sample_type |= PERF_SAMPLE_PERIOD; /* also with -c, to be shortened */
        if (spec->is_off_cpu || spec->is_wakeups) {
            spec->attr.context_switch = spec->is_off_cpu;
            spec->attr.sample_type |= PERF_SAMPLE_PERIOD;
            /* As a tracepoint it would have the CPU, and the other events of waits would not. */
            if (!options->sample_cpu && !target_is_whole_cpus(&options->target))
                spec->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_CPU;
        }
        spec->takes_captures = options->capturer && starts_with(spec->name, CAPTURE_EVENT_NAME);
        if (spec->takes_captures) {
            spec->attr.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_CPU;
            spec->attr.disabled &= !spec->attr.enable_on_exec;
            spec->attr.enable_on_exec = spec->attr.inherit = 0;
        }
        if (specs->list.count > 1)
            spec->attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    }
    for (size_t i = 0; i < specs->list.count; i++)
        TRY(ask_for_counts(specs, i));
    note_lone_groups(specs, options);
    ask_for_side_band(&specs->list.items[tracker].attr, specs, options);
    return trace_setup_plan(specs, options, policy);
}

uint64_t sampling_sample_size(const struct perf_event_attr *attr)
{
    return FIXED_SAMPLE_SIZE + attr->sample_stack_user +
           (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? USUAL_CALLCHAIN_SIZE : 0) +
           (attr->branch_sample_type ? BRANCH_STACK_SIZE : 0) +
           __builtin_popcountll(attr->sample_regs_user) * sizeof(uint64_t) +
           __builtin_popcountll(attr->sample_regs_intr) * sizeof(uint64_t);
}

uint64_t sampling_rate(const struct perf_event_attr *attr)
{
    if (!attr->sample_period || attr_is_dummy(attr))
        return 0;
    /* Clocks count nanoseconds, and few other events are much more frequent. */
    return attr->freq ? attr->sample_freq
                      : MIN(NS_PER_SECOND / attr->sample_period, HIGHEST_LIKELY_RATE);
}

uint64_t sampling_bytes_per_second(const struct event_specs *specs)
{
    uint64_t total = 0;
    vec_each(spec, &specs->list) {
        bool is_every_call = spec->tracepoint && starts_with(spec->tracepoint, "raw_syscalls:");
        if (!trace_hardware_of(spec))
            total += sampling_rate(&spec->attr) * sampling_sample_size(&spec->attr) *
                     (is_every_call ? SYSTEM_CALL_RATE_FACTOR : 1);
    }
    return total;
}

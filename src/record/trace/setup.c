/* How a recording with a hardware trace is set up, and what it tells a decoder. */
#include "record/trace/trace.h"

#include "format/encode.h"
#include "kernel/pmu.h"
#include "kernel/ring.h"

#include <stdio.h>

#define AREA_SIZE (UINT64_C(4) << 20)
#define SMALL_AREA_SIZE (UINT64_C(128) << 10) /* fits in the usual kernel.perf_event_mlock_kb */

static const struct trace_hardware *const hardware[] = {&pt_hardware, &spe_hardware, &etm_hardware};

const struct trace_hardware *trace_hardware_of(const struct event_spec *spec)
{
    for (size_t i = 0; spec->pmu && i < COUNT_OF(hardware); i++) {
        if (starts_with(spec->pmu, hardware[i]->pmu))
            return hardware[i];
    }
    return NULL;
}

struct event_spec *trace_setup_find(const struct event_specs *specs)
{
    vec_each(spec, &specs->list) {
        if (trace_hardware_of(spec))
            return spec;
    }
    return NULL;
}

bool trace_setup_is_per_thread(const struct event_specs *specs,
                               const struct record_options *options)
{
    const struct event_spec *trace = trace_setup_find(specs);

    return trace && trace_hardware_of(trace)->follows_threads && options->trace.is_per_thread &&
           !target_is_whole_cpus(&options->target);
}

uint64_t trace_setup_area_size(const struct record_options *options, const struct policy *policy)
{
    uint64_t asked = options->trace.area_size ?: options->trace.snapshot_size;
    if (asked)
        return ring_size_for(asked);
    return policy->has_perfmon || policy->paranoid < 0 ? AREA_SIZE : SMALL_AREA_SIZE;
}

static int trace_plan_init(struct trace_plan *plan, const struct event_specs *specs,
                           const struct record_options *options)
{
    const struct target_options *target = &options->target;

    *plan = (struct trace_plan){trace_setup_find(specs), specs, options,
                                .is_per_thread = trace_setup_is_per_thread(specs, options)};
    return target->cpus && target_is_whole_cpus(target) ? cpu_list_parse(&plan->cpus, target->cpus)
                                                        : cpu_list_online(&plan->cpus);
}

static void trace_plan_release(struct trace_plan *plan)
{
    cpu_list_release(&plan->cpus);
}

/* The bits of `config` that the terms of the first event in `text` have a say in. */
static uint64_t written_bits(const char *pmu, const char *text)
{
    uint64_t bits = 0;
    char term[64];

    for (text += strcspn(text, "/"); *text && sscanf(text + 1, " %63[^ =,/]", term) == 1;) {
        bits |= strcmp(term, "config") == 0 ? UINT64_MAX : pmu_term_bits(pmu, term);
        text += 1 + strcspn(text + 1, ",/");
        if (*text == '/')
            break;
    }
    return bits;
}

void trace_plan_default(const struct trace_plan *plan, const char *term)
{
    struct event_spec *spec = plan->spec;
    uint64_t bits = pmu_term_bits(spec->pmu, term), written = 0;

    vec_each(list, &plan->options->events) {
        const char *event = strstr(*list, trace_hardware_of(spec)->pmu);
        written |= event ? written_bits(spec->pmu, event) : 0;
    }
    if (!(bits & written))
        spec->attr.config |= bits & -bits;
}

/* Each kind of core can have a PMU of its own for the same kind of trace. */
static int check_company(const struct trace_plan *plan, const struct event_spec *other)
{
    const struct trace_hardware *own = trace_hardware_of(plan->spec);

    if (other == plan->spec || !trace_hardware_of(other))
        return 0;
    if (trace_hardware_of(other) != own)
        return failure(EINVAL, "a CPU has only one trace; give %s or %s", plan->spec->pmu,
                       other->pmu);
    if (other->attr.type == plan->spec->attr.type)
        return failure(EINVAL, "a CPU has only one trace; give one %s event", own->pmu);
    if (plan->is_per_thread)
        return failure(EINVAL, "a thread has only one trace; give only %s, or drop --per-thread",
                       plan->spec->pmu);
    return 0;
}

static int check_choices(const struct trace_plan *plan)
{
    const struct record_options *options = plan->options;
    const struct trace_hardware *own = trace_hardware_of(plan->spec);
    bool overwrites = options->flight.overwrite || options->flight.last;

    vec_each(spec, &plan->specs->list) {
        TRY(check_company(plan, spec));
        overwrites |= spec->terms.overwrite == EVENT_ON;
    }
    if (overwrites || flight_switches(&options->flight))
        return failure(EINVAL, "a trace cannot be overwritten or split into files; use -S");
    if (options->has_clock || options->off_cpu)
        return failure(EINVAL, "%s needs the kernel's own clock; leave out -k and --off-cpu",
                       own->pmu);
    if (options->trace.snapshot_size > plan->area_size)
        return failure(EINVAL, "a snapshot cannot be larger than the trace buffer; raise -m ,SIZE");
    if (plan->spec->filter && !own->takes_filters)
        return failure(EINVAL, "%s cannot filter by address; leave out --filter", own->pmu);
    return 0;
}

static int adapt(const struct trace_plan *plan)
{
    struct event_spec *trace = plan->spec;
    AUTO_TEXT struct text filter = {0};

    TRY(check_choices(plan));
    trace->attr.freq = 0;
    trace->attr.sample_period = 1;
    trace->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
    TRY(trace_hardware_of(trace)->adapt(plan));
    if (!trace->filter)
        return 0;
    TRY(address_filter_resolve(trace->filter, &filter));
    return event_spec_set(&trace->filter, text_string(&filter));
}

/* A CPU's first event owns its ring, and the kernel warns if another maps the AUX area. */
static int move_to_front(struct event_specs *specs, size_t at, const struct record_options *options)
{
    struct event_spec *items = specs->list.items;

    if (items[at].is_member || (at && options->target.cgroups.list.count > 1))
        return failure(EINVAL, "%s must come first in its group, and with a list of cgroups",
                       items[at].pmu);
    for (size_t i = 0, size = event_specs_group_size(specs, at); i < size; i++) {
        struct event_spec moved = items[at + i];
        memmove(items + i + 1, items + i, at * sizeof(*items));
        items[i] = moved;
    }
    return 0;
}

int trace_setup_plan(struct event_specs *specs, const struct record_options *options,
                     const struct policy *policy)
{
    CLEANUP(trace_plan_release) struct trace_plan plan = {0};

    if (!trace_setup_find(specs) && (options->trace.takes_snapshots || options->trace.area_size))
        return failure(EINVAL, "-S and -m ,SIZE are for a hardware trace; add -e intel_pt//u, "
                               "arm_spe//u or cs_etm//u");
    if (!trace_setup_find(specs))
        return 0;

    TRY(trace_plan_init(&plan, specs, options));
    plan.area_size = trace_setup_area_size(options, policy);
    for (size_t i = 0; i < specs->list.count; i++) {
        plan.spec = &specs->list.items[i];
        if (!trace_hardware_of(plan.spec))
            continue;
        TRY(adapt(&plan));
        TRY(move_to_front(specs, i, options));
    }
    /* The trace of a CPU need not say whose code ran. */
    vec_each(spec, &specs->list) {
        spec->attr.sample_type |= PERF_SAMPLE_CPU;
        spec->attr.context_switch |= spec->attr.mmap && !plan.is_per_thread;
    }
    return 0;
}

struct perf_event_mmap_page trace_clock_read(const volatile struct perf_event_mmap_page *control)
{
    struct perf_event_mmap_page copy;

    do {
        copy.lock = __atomic_load_n(&control->lock, __ATOMIC_ACQUIRE);
        copy.capabilities = control->capabilities;
        copy.time_shift = control->time_shift;
        copy.time_mult = control->time_mult;
        copy.time_zero = control->time_zero;
        copy.time_cycles = control->time_cycles;
        copy.time_mask = control->time_mask;
    } while (copy.lock & 1 || control->lock != copy.lock);
    return copy;
}

/* How the trace's timestamps become the times of records. */
static void encode_time_conversion(struct text *out, const struct trace_plan *plan)
{
    struct perf_event_mmap_page clock = trace_clock_read(plan->control);

    if (!clock.cap_user_time_zero)
        return;
    size_t start = begin_record(out, RECORD_TIME_CONV, 0);
    encode_u64(out, clock.time_shift);
    encode_u64(out, clock.time_mult);
    encode_u64(out, clock.time_zero);
    encode_u64(out, clock.time_cycles);
    encode_u64(out, clock.time_mask);
    text_add_bytes(out, (const uint8_t[8]){true, clock.cap_user_time_short}, 8);
    end_record(out, start);
}

int trace_setup_encode(struct text *out, const struct event_specs *specs,
                       const struct record_options *options,
                       const volatile struct perf_event_mmap_page *control)
{
    CLEANUP(trace_plan_release) struct trace_plan plan = {0};

    TRY(trace_plan_init(&plan, specs, options));
    plan.control = control;
    encode_time_conversion(out, &plan);

    const struct trace_hardware *own = trace_hardware_of(plan.spec);
    size_t start = begin_record(out, RECORD_AUXTRACE_INFO, 0);
    encode_u32(out, own->kind);
    encode_u32(out, 0);
    TRY(own->encode_info(&plan, out));
    if (out->size - start > RECORD_MAX_SIZE)
        return failure(E2BIG, "the trace's settings do not fit in a record; give fewer address "
                              "filters, or fewer CPUs with -C");
    end_record(out, start);
    return text_status(out);
}

/* How a recording with an intel_pt event is set up, and what it tells a decoder. */
#include "record/trace/trace.h"

#include "decode/span.h"
#include "format/encode.h"
#include "kernel/pmu.h"
#include "kernel/ring.h"

#include <inttypes.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#define AREA_SIZE (UINT64_C(4) << 20)
#define SMALL_AREA_SIZE (UINT64_C(128) << 10) /* fits in the usual kernel.perf_event_mlock_kb */

enum {
    SWITCHES_OF_TASKS = 2,
    SWITCHES_OF_CPUS = 3,
    WAKEUPS_PER_FILL = 4,
    CPUID_TSC_RATIO = 0x15,
};

struct event_spec *pt_setup_find(const struct event_specs *specs)
{
    vec_each(spec, &specs->list) {
        if (event_spec_is_pt(spec))
            return spec;
    }
    return NULL;
}

uint64_t pt_setup_area_size(const struct record_options *options, const struct policy *policy)
{
    uint64_t asked = options->trace.area_size ?: options->trace.snapshot_size;
    if (asked)
        return ring_size_for(asked);
    return policy->has_perfmon || policy->paranoid < 0 ? AREA_SIZE : SMALL_AREA_SIZE;
}

static int check_term(uint64_t config, const char *term, const char *capability)
{
    uint64_t bits = pt_term_bits(term), allowed = pt_capability(capability) | 1;
    uint64_t value = bits ? (config & bits) >> __builtin_ctzll(bits) : 0;
    AUTO_TEXT struct text values = {0};

    if (value < 64 && allowed >> value & 1)
        return 0;
    for (; allowed; allowed &= allowed - 1)
        text_printf(&values, " %d", __builtin_ctzll(allowed));
    return failure(EINVAL, "this CPU cannot trace with %s=%" PRIu64 "; use one of%s", term, value,
                   text_string(&values));
}

static int check_choices(const struct event_specs *specs, const struct event_spec *trace,
                         const struct record_options *options, uint64_t area_size)
{
    bool overwrites = options->flight.overwrite || options->flight.last;

    vec_each(spec, &specs->list) {
        if (spec != trace && event_spec_is_pt(spec))
            return failure(EINVAL, "a CPU has only one trace; give one intel_pt event");
        overwrites |= spec->terms.overwrite == EVENT_ON;
    }
    if (overwrites || flight_switches(&options->flight))
        return failure(EINVAL, "a trace cannot be overwritten or split into files; use -S");
    if (options->has_clock || options->off_cpu)
        return failure(EINVAL, "intel_pt needs the kernel's own clock; leave out -k and --off-cpu");
    if (options->trace.snapshot_size > area_size)
        return failure(EINVAL, "a snapshot cannot be larger than the trace buffer; raise -m ,SIZE");
    TRY(check_term(trace->attr.config, "cyc_thresh", "cycle_thresholds"));
    TRY(check_term(trace->attr.config, "mtc_period", "mtc_periods"));
    return check_term(trace->attr.config, "psb_period", "psb_periods");
}

/* The first event owns the rings, and the kernel warns if another maps their AUX areas. */
static int move_to_front(struct event_specs *specs, struct event_spec **trace,
                         const struct record_options *options)
{
    struct event_spec *items = specs->list.items;
    size_t at = (size_t)(*trace - items);

    if ((*trace)->is_member || (at && options->target.cgroups.list.count > 1))
        return failure(EINVAL, "intel_pt must come first in its group, and with a list of cgroups");
    for (size_t i = 0, size = event_specs_group_size(specs, at); i < size; i++) {
        struct event_spec moved = items[at + i];
        memmove(items + i + 1, items + i, at * sizeof(*items));
        items[i] = moved;
    }
    *trace = items;
    return 0;
}

int pt_setup_plan(struct event_specs *specs, const struct record_options *options,
                  const struct policy *policy)
{
    struct event_spec *trace = pt_setup_find(specs);
    AUTO_TEXT struct text filter = {0};

    if (!trace && (options->trace.takes_snapshots || options->trace.area_size))
        return failure(EINVAL, "-S and -m ,SIZE are for a hardware trace; add -e intel_pt//u");
    if (!trace)
        return 0;

    uint64_t area_size = pt_setup_area_size(options, policy);
    TRY(check_choices(specs, trace, options, area_size));
    TRY(move_to_front(specs, &trace, options));
    trace->attr.config |= pt_term_bits("pt"); /* without it the kernel ignores the term "branch" */
    trace->attr.freq = 0;
    trace->attr.sample_period = 1;
    trace->attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
    if (!options->trace.takes_snapshots)
        trace->attr.aux_watermark = area_size / WAKEUPS_PER_FILL;

    /* The trace of a CPU does not say whose code ran. */
    vec_each(spec, &specs->list) {
        spec->attr.sample_type |= PERF_SAMPLE_CPU;
        spec->attr.context_switch |= spec->attr.mmap;
    }
    if (!trace->filter)
        return 0;
    TRY(address_filter_resolve(trace->filter, &filter));
    return event_spec_set(&trace->filter, text_string(&filter));
}

static void encode_clock(struct text *out, const volatile struct perf_event_mmap_page *control)
{
    size_t start = out->size;
    uint32_t sequence;

    do {
        out->size = start;
        sequence = __atomic_load_n(&control->lock, __ATOMIC_ACQUIRE);
        encode_u64(out, control->time_shift);
        encode_u64(out, control->time_mult);
        encode_u64(out, control->time_zero);
        encode_u64(out, control->cap_user_time_zero && control->time_mult);
    } while (sequence & 1 || control->lock != sequence);
}

static void encode_crystal_ratio(struct text *out)
{
    unsigned denominator = 0, numerator = 0;
#if defined(__x86_64__)
    unsigned unused[2];
    __get_cpuid(CPUID_TSC_RATIO, &denominator, &numerator, &unused[0], &unused[1]);
#endif
    encode_u64(out, numerator);
    encode_u64(out, denominator);
}

void pt_setup_encode(struct text *out, const struct event_spec *spec,
                     const struct record_options *options,
                     const volatile struct perf_event_mmap_page *control)
{
    size_t start = begin_record(out, RECORD_AUXTRACE_INFO, 0);
    size_t filter_length = spec->filter ? strlen(spec->filter) : 0;
    char line[PMU_LINE_SIZE];

    encode_u32(out, AUXTRACE_INTEL_PT);
    encode_u32(out, 0);
    encode_u64(out, spec->attr.type);
    encode_clock(out, control);
    encode_u64(out, pt_term_bits("tsc"));
    encode_u64(out, pt_term_bits("noretcomp"));
    encode_u64(out, target_is_whole_cpus(&options->target) ? SWITCHES_OF_CPUS : SWITCHES_OF_TASKS);
    encode_u64(out, options->trace.takes_snapshots);
    encode_u64(out, true); /* there is a trace for each CPU */
    encode_u64(out, pt_term_bits("mtc"));
    encode_u64(out, pt_term_bits("mtc_period"));
    encode_crystal_ratio(out);
    encode_u64(out, pt_term_bits("cyc"));
    encode_u64(out, pmu_read(spec->pmu, line, "max_nonturbo_ratio") ? strtoull(line, NULL, 10) : 0);
    encode_u64(out, filter_length);
    if (filter_length) {
        text_add(out, spec->filter);
        text_add_repeated(out, 0, sizeof(uint64_t) - filter_length % sizeof(uint64_t));
    }
    encode_u64(out, pt_capability("event_trace"));
    end_record(out, start);
}

/* The settings of an intel_pt event, and what a decoder needs to know of them. */
#include "record/trace/hardware.h"

#include "format/encode.h"
#include "kernel/pmu.h"
#include "kernel/pt_defaults.h"

#include <inttypes.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

enum {
    SWITCHES_OF_TASKS = 2,
    SWITCHES_OF_CPUS = 3,
    WAKEUPS_PER_FILL = 4,
    CPUID_TSC_RATIO = 0x15,
};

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

static int adapt(const struct trace_plan *plan)
{
    struct perf_event_attr *attr = &plan->spec->attr;

    attr->config |= pt_term_bits("pt"); /* without it the kernel ignores the term "branch" */
    if (!plan->options->trace.takes_snapshots)
        attr->aux_watermark = plan->area_size / WAKEUPS_PER_FILL;
    TRY(check_term(attr->config, "cyc_thresh", "cycle_thresholds"));
    TRY(check_term(attr->config, "mtc_period", "mtc_periods"));
    return check_term(attr->config, "psb_period", "psb_periods");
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

static int encode_info(const struct trace_plan *plan, struct text *out)
{
    const struct event_spec *spec = plan->spec;
    const struct record_options *options = plan->options;
    struct perf_event_mmap_page clock = trace_clock_read(plan->control);
    size_t filter_length = spec->filter ? strlen(spec->filter) : 0;

    encode_u64(out, spec->attr.type);
    encode_u64(out, clock.time_shift);
    encode_u64(out, clock.time_mult);
    encode_u64(out, clock.time_zero);
    encode_u64(out, clock.cap_user_time_zero && clock.time_mult);
    encode_u64(out, pt_term_bits("tsc"));
    encode_u64(out, pt_term_bits("noretcomp"));
    encode_u64(out, target_is_whole_cpus(&options->target) ? SWITCHES_OF_CPUS : SWITCHES_OF_TASKS);
    encode_u64(out, options->trace.takes_snapshots);
    encode_u64(out, true); /* there is a trace for each CPU */
    encode_u64(out, pt_term_bits("mtc"));
    encode_u64(out, pt_term_bits("mtc_period"));
    encode_crystal_ratio(out);
    encode_u64(out, pt_term_bits("cyc"));
    encode_u64(out, pmu_number(spec->pmu, "max_nonturbo_ratio", 0));
    encode_u64(out, filter_length);
    if (filter_length) {
        text_add(out, spec->filter);
        text_add_repeated(out, 0, sizeof(uint64_t) - filter_length % sizeof(uint64_t));
    }
    encode_u64(out, pt_capability("event_trace"));
    return 0;
}

const struct trace_hardware pt_hardware = {
    .pmu = "intel_pt",
    .kind = AUXTRACE_INTEL_PT,
    .adapt = adapt,
    .encode_info = encode_info,
    .takes_filters = true,
    .needs_patches = true,
    .counts_no_laps = true,
};

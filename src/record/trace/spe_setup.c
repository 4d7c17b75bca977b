/* The settings of an arm_spe event, and what a decoder needs to know of each CPU. */
#include "record/trace/hardware.h"

#include "base/file.h"
#include "base/path.h"
#include "kernel/pmu.h"

enum {
    LONGEST_MIN_INTERVAL = 4096, /* that a CPU can advise */
    SMALLEST_AREA = 8192,
};

static int adapt(const struct trace_plan *plan)
{
    struct event_spec *spec = plan->spec;
    const struct record_options *options = plan->options;
    uint64_t period = spec->terms.period ?: options->period;

    if (spec->terms.frequency || (options->frequency && !period))
        return failure(EINVAL, "SPE has no frequency; give a period with -c, or as in "
                               "arm_spe/period=4096/");
    if (plan->area_size < SMALLEST_AREA)
        return failure(EINVAL, "SPE needs a trace buffer of 8 KiB or more; raise -m ,SIZE");
    spec->attr.sample_period =
        period ?: pmu_number(spec->pmu, "caps/min_interval", LONGEST_MIN_INTERVAL);

    /* All other records have times, so a reader expects them of the trace too. */
    trace_plan_default(plan, "ts_enable");

    /* These tell a reader what the decoded samples hold. The driver ignores them. */
    spec->attr.sample_type |= PERF_SAMPLE_DATA_SRC;
    if (spec->attr.config & pmu_term_bits(spec->pmu, "pa_enable"))
        spec->attr.sample_type |= PERF_SAMPLE_PHYS_ADDR;
    return 0;
}

/* The meaning of a data source differs between cores. 0 if it is not known. */
static uint64_t read_midr(int cpu)
{
    char line[32];
    int result = file_read_line(
        format_path("%s/devices/system/cpu/cpu%d/regs/identification/midr_el1", sysfs_root(), cpu)
            .text,
        line, sizeof(line));

    return result == 0 ? strtoull(line, NULL, 16) : 0;
}

static void encode_cpu(const struct trace_plan *plan, int cpu, struct text *out)
{
    uint64_t words[SPE_CPU_WORDS] = {
        [SPE_CPU_MAGIC] = SPE_MAGIC,
        [SPE_CPU_NUMBER] = cpu,
        [SPE_CPU_PARAMETER_COUNT] = SPE_CPU_WORDS - SPE_CPU_MIDR,
        [SPE_CPU_MIDR] = read_midr(cpu),
        [SPE_CPU_PMU_TYPE] = UINT64_MAX,
    };

    vec_each(spec, &plan->specs->list) {
        if (!trace_hardware_of(spec) || !cpu_list_covers(&spec->cpus, cpu))
            continue;
        words[SPE_CPU_PMU_TYPE] = spec->attr.type;
        words[SPE_CPU_MIN_INTERVAL] = pmu_number(spec->pmu, "caps/min_interval", 0);
        words[SPE_CPU_EVENT_FILTER] = pmu_number(spec->pmu, "caps/event_filter", 0);
    }
    text_add_bytes(out, words, sizeof(words));
}

static int encode_info(const struct trace_plan *plan, struct text *out)
{
    const uint64_t words[SPE_INFO_WORDS] = {
        [SPE_INFO_VERSION] = SPE_INFO_LATEST_VERSION,
        [SPE_INFO_HEADER_WORDS] = SPE_INFO_WORDS,
        [SPE_INFO_PMU_TYPE] = plan->spec->attr.type,
        [SPE_INFO_CPU_COUNT] = plan->cpus.numbers.count,
    };

    text_add_bytes(out, words, sizeof(words));
    vec_each(cpu, &plan->cpus.numbers)
        encode_cpu(plan, *cpu, out);
    return 0;
}

const struct trace_hardware spe_hardware = {
    .pmu = PMU_ARM_SPE,
    .kind = AUXTRACE_ARM_SPE,
    .adapt = adapt,
    .encode_info = encode_info,
    .follows_threads = true,
};

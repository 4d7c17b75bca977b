/* The settings of a cs_etm event, and the registers of each CPU's trace unit for a decoder. */
#include "record/trace/hardware.h"

#include "base/bits.h"
#include "base/path.h"
#include "kernel/pmu.h"

#define PMU "cs_etm"

enum {
    /* In `config`. The term contextid is the one of these that the kernel keeps its pids in. */
    WANTS_CONTEXT_EL1 = 1 << 14,
    WANTS_CONTEXT_EL2 = 1 << 15,

    ARCHITECTURE_MASK = 0xffff, /* of TRCDEVARCH */
    ETE_ARCHITECTURE = 0x5a13,
    SIZE_32_BITS = 4, /* in TRCIDR2 */

    /* Kernels before 6.3 number the traces so. Later ones tell each id in a record. */
    FIRST_TRACE_ID = 0x10,
    TRACE_ID_COUNT = 48,
};

#define ETM4_FILES                                                        \
    [ETM4_TRCIDR0] = "trcidr/trcidr0", [ETM4_TRCIDR1] = "trcidr/trcidr1", \
    [ETM4_TRCIDR2] = "trcidr/trcidr2", [ETM4_TRCIDR8] = "trcidr/trcidr8", \
    [ETM4_TRCAUTHSTATUS] = "mgmt/trcauthstatus"

static const struct trace_unit {
    uint64_t magic;
    size_t word_count;
    const char *files[ETE_WORDS]; /* for the words that sysfs has */
} etm3 = {ETM3_MAGIC, ETM3_WORDS, {[ETM3_ETMCCER] = "mgmt/etmccer", [ETM3_ETMIDR] = "mgmt/etmidr"}},
  etm4 = {ETM4_MAGIC, ETM4_WORDS, {ETM4_FILES, [ETM4_TS_SOURCE] = "ts_source"}},
  ete = {ETE_MAGIC,
         ETE_WORDS,
         {ETM4_FILES, [ETE_TRCDEVARCH] = "mgmt/trcdevarch", [ETE_TS_SOURCE] = "ts_source"}};

/* What the driver makes of each term. */
static const struct etm_term {
    const char *name;
    uint64_t config; /* where older kernels lack the name */
    uint64_t etmcr;
    uint64_t trcconfigr;
} etm_terms[] = {
    {"cycacc", 0, ETMCR_CYCLE_COUNTS, TRCCONFIGR_CYCLE_COUNTS},
    {"timestamp", 0, ETMCR_TIMESTAMPS, TRCCONFIGR_TIMESTAMPS},
    {"retstack", 0, ETMCR_RETURN_STACK, TRCCONFIGR_RETURN_STACK},
    {"branch_broadcast", 0, 0, TRCCONFIGR_BRANCH_BROADCAST},
    {"contextid1", WANTS_CONTEXT_EL1, 0, TRCCONFIGR_CONTEXT_ID},
    {"contextid2", WANTS_CONTEXT_EL2, 0, TRCCONFIGR_VMID | TRCCONFIGR_VMID_IS_CONTEXT_ID},
};

#define MISSING UINT64_MAX

static uint64_t read_register(int cpu, const char *file)
{
    return pmu_number(PMU, format_path("cpu%d/%s", cpu, file).text, MISSING);
}

static int find_unit(int cpu, const struct trace_unit **unit)
{
    uint64_t architecture = read_register(cpu, ete.files[ETE_TRCDEVARCH]) & ARCHITECTURE_MASK;

    if (architecture == ETE_ARCHITECTURE)
        *unit = &ete;
    else if (read_register(cpu, etm4.files[ETM4_TRCIDR0]) != MISSING)
        *unit = &etm4;
    else if (read_register(cpu, etm3.files[ETM3_ETMCCER]) != MISSING)
        *unit = &etm3;
    else
        return failure(ENODEV,
                       "CPU %d has no CoreSight trace unit; load the driver coresight-etm4x, or "
                       "leave that CPU out with -C",
                       cpu);
    return 0;
}

/* The kernel would leave out without a word what a unit lacks, and the decoder would expect it. */
static int check_unit(uint64_t config, int cpu)
{
    const struct trace_unit *unit;

    TRY(find_unit(cpu, &unit));
    uint64_t idr0 = unit == &etm3 ? 0 : read_register(cpu, unit->files[ETM4_TRCIDR0]);
    uint64_t idr2 = unit == &etm3 ? 0 : read_register(cpu, unit->files[ETM4_TRCIDR2]);
    bool has_timestamps = bit_field(idr0, 24, 5);
    bool has_context_el1 = bit_field(idr2, 5, 5) == SIZE_32_BITS;
    bool has_context_el2 = bit_field(idr2, 29, 2) && bit_field(idr2, 10, 5) >= SIZE_32_BITS;
    const char *lacking = NULL;

    if (config & pmu_term_bits(PMU, "timestamp") && !has_timestamps)
        lacking = "timestamp";
    if ((config & WANTS_CONTEXT_EL1 && !has_context_el1) ||
        (config & WANTS_CONTEXT_EL2 && !has_context_el2))
        lacking = "contextid";
    return lacking ? failure(ENOTSUP,
                             "the trace unit of CPU %d has no %s; use --per-thread, or "
                             "cs_etm/%s=0/",
                             cpu, lacking, lacking)
                   : 0;
}

static int adapt(const struct trace_plan *plan)
{
    if (!plan->is_per_thread) {
        trace_plan_default(plan, "timestamp");
        trace_plan_default(plan, "contextid");
    }
    vec_each(cpu, &plan->cpus.numbers)
        TRY(check_unit(plan->spec->attr.config, *cpu));
    return 0;
}

static uint64_t configuration_of(const struct trace_unit *unit, uint64_t config)
{
    uint64_t value = 0;

    for (const struct etm_term *term = etm_terms; term < etm_terms + COUNT_OF(etm_terms); term++) {
        if (config & (term->config ?: pmu_term_bits(PMU, term->name)))
            value |= unit == &etm3 ? term->etmcr : term->trcconfigr;
    }
    return value;
}

static int encode_cpu(uint64_t config, int cpu, struct text *out)
{
    const struct trace_unit *unit;

    TRY(find_unit(cpu, &unit));
    uint64_t words[ETE_WORDS] = {
        [ETM_CPU_MAGIC] = unit->magic,
        [ETM_CPU_NUMBER] = cpu,
        [ETM_CPU_PARAMETER_COUNT] = unit->word_count - ETM_CPU_WORDS,
        /* ETMv3 has its own two in the same places. */
        [ETM4_TRCCONFIGR] = configuration_of(unit, config),
        [ETM4_TRCTRACEIDR] = FIRST_TRACE_ID + 2 * (cpu % TRACE_ID_COUNT),
    };
    for (size_t i = 0; i < unit->word_count; i++) {
        if (unit->files[i])
            words[i] = read_register(cpu, unit->files[i]);
    }
    text_add_bytes(out, words, unit->word_count * sizeof(*words));
    return 0;
}

static int encode_info(const struct trace_plan *plan, struct text *out)
{
    const struct perf_event_attr *attr = &plan->spec->attr;
    const uint64_t words[ETM_INFO_WORDS] = {
        [ETM_INFO_VERSION] = ETM_INFO_LATEST_VERSION,
        [ETM_INFO_PMU_TYPE_AND_CPU_COUNT] = (uint64_t)attr->type << 32 | plan->cpus.numbers.count,
        [ETM_INFO_IS_SNAPSHOT] = plan->options->trace.takes_snapshots,
    };

    text_add_bytes(out, words, sizeof(words));
    vec_each(cpu, &plan->cpus.numbers)
        TRY(encode_cpu(attr->config, *cpu, out));
    return 0;
}

const struct trace_hardware etm_hardware = {
    .pmu = PMU,
    .kind = AUXTRACE_CS_ETM,
    .adapt = adapt,
    .encode_info = encode_info,
    .takes_filters = true,
    .follows_threads = true,
};

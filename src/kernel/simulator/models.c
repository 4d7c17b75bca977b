/* Processors as the kernel's drivers present them: arch/x86/events and drivers/perf. */
#include "base/text.h"
#include "kernel/simulator/state.h"

#include <stdio.h>

/* clang-format off */
#define X86_FORMAT \
    "format/umask=config:8-15 format/edge=config:18 format/inv=config:23 " \
    "format/cmask=config:24-31 "
#define INTEL_FILES X86_FORMAT \
    "format/event=config:0-7 format/pc=config:19 format/ldlat=config1:0-15 " \
    "format/offcore_rsp=config1:0-63 caps/max_precise=3 caps/branches=32 " \
    "events/cpu-cycles=event=0x3c events/instructions=event=0xc0 " \
    "events/cache-references=event=0x2e,umask=0x4f events/cache-misses=event=0x2e,umask=0x41 " \
    "events/branch-instructions=event=0xc4 events/branch-misses=event=0xc5 " \
    "events/bus-cycles=event=0x3c,umask=0x01 events/ref-cycles=event=0x00,umask=0x03 "
#define TOPDOWN_FILES \
    "events/slots=event=0x00,umask=0x4 " \
    "events/topdown-retiring=event=0x00,umask=0x80 " \
    "events/topdown-bad-spec=event=0x00,umask=0x81 " \
    "events/topdown-fe-bound=event=0x00,umask=0x82 " \
    "events/topdown-be-bound=event=0x00,umask=0x83 "
#define SKYLAKE_FILES INTEL_FILES \
    "events/mem-loads=event=0xcd,umask=0x1,ldlat=3 events/mem-stores=event=0xd0,umask=0x82 "
#define GOLDEN_COVE_FILES INTEL_FILES TOPDOWN_FILES \
    "events/mem-loads=event=0xcd,umask=0x1,ldlat=3 events/mem-stores=event=0xcd,umask=0x2 " \
    "events/mem-loads-aux=event=0x03,umask=0x82 " \
    "events/topdown-heavy-ops=event=0x00,umask=0x84 " \
    "events/topdown-br-mispredict=event=0x00,umask=0x85 " \
    "events/topdown-fetch-lat=event=0x00,umask=0x86 " \
    "events/topdown-mem-bound=event=0x00,umask=0x87"
#define ZEN_FILES X86_FORMAT \
    "format/event=config:0-7,32-35 caps/max_precise=0 caps/branches=16 " \
    "events/cpu-cycles=event=0x76 events/instructions=event=0xc0 " \
    "events/cache-references=event=0x60,umask=0xff events/cache-misses=event=0x64,umask=0x09 " \
    "events/branch-instructions=event=0xc2 events/branch-misses=event=0xc3 " \
    "events/stalled-cycles-frontend=event=0xa9 events/ref-cycles=event=0x120,umask=0x01"
#define IBS_FILES "6.14:format/swfilt=config2:0 caps/zen4_ibs_extensions=1 "
#define IBS_OP_FILES IBS_FILES "format/cnt_ctl=config:19 format/l3missonly=config:16 "
#define ARM_FILES \
    "format/event=config:0-15 format/long=config1:0 format/rdpmc=config1:1 " \
    "events/l1i_cache_refill=event=0x0001 events/l1i_tlb_refill=event=0x0002 " \
    "events/l1d_cache_refill=event=0x0003 events/l1d_cache=event=0x0004 " \
    "events/l1d_tlb_refill=event=0x0005 events/inst_retired=event=0x0008 " \
    "events/br_mis_pred=event=0x0010 events/cpu_cycles=event=0x0011 events/br_pred=event=0x0012 " \
    "events/l1i_cache=event=0x0014 events/bus_cycles=event=0x001d " \
    "events/br_retired=event=0x0021 events/stall_frontend=event=0x0023 " \
    "events/stall_backend=event=0x0024 events/l1d_tlb=event=0x0025 events/l1i_tlb=event=0x0026 " \
    "events/ll_cache_rd=event=0x0036 events/ll_cache_miss_rd=event=0x0037 "
#define NEOVERSE_FILES ARM_FILES \
    "caps/slots=0x00000008 events/inst_spec=event=0x001b " \
    "events/br_mis_pred_retired=event=0x0022 events/op_retired=event=0x003a " \
    "events/op_spec=event=0x003b events/stall=event=0x003c " \
    "events/stall_slot_backend=event=0x003d events/stall_slot_frontend=event=0x003e " \
    "events/stall_slot=event=0x003f events/stall_backend_mem=event=0x4005"
#define SPE_FILES \
    "format/ts_enable=config:0 format/pa_enable=config:1 format/pct_enable=config:2 " \
    "format/jitter=config:16 format/branch_filter=config:32 format/load_filter=config:33 " \
    "format/store_filter=config:34 format/event_filter=config1:0-63 " \
    "format/min_latency=config2:0-11 caps/arch_inst=0 caps/ernd=0 caps/count_size=12 " \
    "caps/min_interval=1024 6.18:caps/event_filter=0x608aa"
#define ETM_FILES \
    "format/preset=config:0-3 format/timestamp=config:4-7 format/branch_broadcast=config:8 " \
    "format/cycacc=config:12 format/contextid1=config:14 format/contextid2=config:15 " \
    "format/contextid=config:15 format/retstack=config:29 format/sinkid=config2:0-31 " \
    "format/configid=config2:32-63 format/cc_threshold=config3:0-11 nr_addr_filters=8 "
#define TRACE_UNIT_FILES \
    "trcidr/trcidr8=0x0 mgmt/trcauthstatus=0xcc 5.19:ts_source=1 "

#define INTEL_CORE PERK_DRIVER_INTEL, .max_precise = 3, \
    .codes = {0x3c, 0xc0, 0x4f2e, 0x412e, 0xc4, 0xc5, 0x13c, [9] = 0x300}
#define GOLDEN_COVE INTEL_CORE, .counters = 8, .fixed = {0xc0, 0x3c, 0x300, 0x400}, \
    .caches = {07, 02, 017, 017, 02, 03, 03}, .files = GOLDEN_COVE_FILES
#define SKYLAKE_CACHES .caches = {07, 02, 017, 017, 03, 03, 017}
#define ZEN_CORE PERK_DRIVER_AMD, .counters = 6, .max_precise = 2, .files = ZEN_FILES, \
    .codes = {0x76, 0xc0, 0xff60, 0x964, 0xc2, 0xc3, [7] = 0xa9, [9] = 0x100000120}, \
    .caches = {023, 03, 0, 03, 03, 03}
#define IBS ON_ALL_CPUS, PERK_DRIVER_AMD_IBS, .counters = 1
#define IBS_FETCH IBS, .files = IBS_FILES "format/rand_en=config:57 format/l3missonly=config:59"
#define SPE ON_MASKED_CPUS, PERK_DRIVER_ARM_SPE, .counters = 1, .files = SPE_FILES
#define ARM_CORE PERK_DRIVER_ARM, .counters = 6, .fixed = {0x11}, .caches = {3, 3, 3, 3, 3, 3}, \
    .codes = {0x11, 0x08, 0x04, 0x03, 0x21, 0x10, 0x1d, 0x23, 0x24}
#define APPLE_CORE PERK_DRIVER_APPLE, .counters = 8, .fixed = {0x02, 0x8c}, \
    .codes = {0x02, 0x8c, [4] = 0x8d, 0xcb}, \
    .files = "format/event=config:0-7 events/cycles=event=0x0002 events/instructions=event=0x008c"
#define MEMORY_CONTROLLER ON_FIRST_CPU, PERK_DRIVER_UNCORE, .counters = 4, \
    .files = "format/event=config:0-7 format/umask=config:8-15 " \
             "events/cas_count_read=event=0x04,umask=0x03 " \
             "events/cas_count_read.scale=6.103515625e-5 events/cas_count_read.unit=MiB"
/* clang-format on */

enum {
    MOST_PMUS = 3,
    MOST_CPUS = 4096,
};

static const struct model {
    const char *name;
    struct pmu_model pmus[MOST_PMUS];
} models[] = {
    {"skylake-server",
     {{"cpu", PERF_TYPE_RAW, ON_ALL_CPUS, INTEL_CORE, .counters = 4, .fixed = {0xc0, 0x3c, 0x300},
       SKYLAKE_CACHES, .files = SKYLAKE_FILES, .cpuid = "GenuineIntel-6-55-4"},
      {"uncore_imc_0", 13, MEMORY_CONTROLLER},
      {"uncore_imc_1", 14, MEMORY_CONTROLLER}}},
    {"alder-lake",
     {{"cpu_core", PERF_TYPE_RAW, ON_FIRST_HALF, GOLDEN_COVE, .cpuid = "GenuineIntel-6-97-2"},
      {"cpu_atom", 10, ON_SECOND_HALF, INTEL_CORE, .counters = 6, .fixed = {0xc0, 0x3c, 0x300},
       .caches = {05, 03, 017, 017, 02, 03},
       .files = INTEL_FILES "events/mem-loads=event=0xd0,umask=0x5,ldlat=3 "
                            "events/mem-stores=event=0xd0,umask=0x6 "
                            "events/topdown-retiring=event=0xc2,umask=0x0 "
                            "events/topdown-bad-spec=event=0x73,umask=0x0 "
                            "events/topdown-fe-bound=event=0x71,umask=0x0 "
                            "events/topdown-be-bound=event=0x74,umask=0x0"}}},
    {"sapphire-rapids",
     {{"cpu", PERF_TYPE_RAW, ON_ALL_CPUS, GOLDEN_COVE, .cpuid = "GenuineIntel-6-8F-8"}}},
    {"zen-4",
     {{"cpu", PERF_TYPE_RAW, ON_ALL_CPUS, ZEN_CORE, .cpuid = "AuthenticAMD-25-11-1"},
      {"ibs_op", 11, IBS, .files = IBS_OP_FILES},
      {"ibs_fetch", 10, IBS_FETCH}}},
    {"neoverse",
     {{"armv8_pmuv3_0", 8, ON_LISTED_CPUS, ARM_CORE, .files = NEOVERSE_FILES,
       .cpuid = "0x00000000411fd401"},
      {"arm_spe_0", 9, SPE},
      {"cs_etm", 10, ON_ALL_CPUS, PERK_DRIVER_CORESIGHT,
       .files = ETM_FILES "sinks/tmc_etr0=0x5cd2e8a1 sinks/tmc_etf0=0x31b7c40e",
       .cpu_files = TRACE_UNIT_FILES "trcidr/trcidr0=0x28000ea1 trcidr/trcidr1=0x4100f442 "
                                     "trcidr/trcidr2=0x20001088 mgmt/trcdevarch=0x47744a13"}}},
    {"big-little",
     {{"armv8_cortex_a55", 8, ON_FIRST_HALF, ARM_CORE, .files = ARM_FILES,
       .cpuid = "0x00000000412fd050"},
      {"armv8_cortex_a76", 9, ON_SECOND_HALF, ARM_CORE, .files = ARM_FILES,
       .cpuid = "0x00000000414fd0b0"}}},
    {"apple-m1",
     {{"apple_icestorm_pmu", 8, ON_FIRST_HALF, APPLE_CORE, .cpuid = "0x00000000611f0221"},
      {"apple_firestorm_pmu", 9, ON_SECOND_HALF, APPLE_CORE, .cpuid = "0x00000000611f0231"}}},
    {"ice-lake",
     {{"cpu", PERF_TYPE_RAW, ON_ALL_CPUS, INTEL_CORE, .counters = 8,
       .fixed = {0xc0, 0x3c, 0x300, 0x400}, SKYLAKE_CACHES, .files = SKYLAKE_FILES TOPDOWN_FILES,
       .cpuid = "GenuineIntel-6-6A-6"}}},
    {"zen-5",
     {{"cpu", PERF_TYPE_RAW, ON_ALL_CPUS, ZEN_CORE, .cpuid = "AuthenticAMD-26-2-1"},
      {"ibs_op", 11, IBS,
       .files = IBS_OP_FILES "6.15:format/ldlat=config1:0-11 6.15:caps/ldlat=1 "
                             "6.15:caps/dtlb_pgsize=1"},
      {"ibs_fetch", 10, IBS_FETCH}}},
    {"neoverse-v2",
     {{"armv8_pmuv3_0", 8, ON_LISTED_CPUS, ARM_CORE, .files = NEOVERSE_FILES,
       .cpuid = "0x00000000410fd4f1"},
      {"arm_spe_0", 9, SPE},
      {"cs_etm", 10, ON_ALL_CPUS, PERK_DRIVER_CORESIGHT,
       .files = ETM_FILES "sinks/trbe0=0x7a1c09d3 sinks/trbe1=0x0e64b2f8",
       .cpu_files = TRACE_UNIT_FILES "trcidr/trcidr0=0x2801cea1 trcidr/trcidr1=0x4100fff0 "
                                     "trcidr/trcidr2=0xd0001088 mgmt/trcdevarch=0x47705a13"}}},
};

/* A program at 3 GHz, with two instructions a cycle. */
static const struct perk_simulated_event usual_rates[] = {
    {sizeof(*usual_rates), .config = PERF_COUNT_HW_CPU_CYCLES, .per_second = 3000000000},
    {sizeof(*usual_rates), .config = PERF_COUNT_HW_INSTRUCTIONS, .per_second = 6000000000},
    {sizeof(*usual_rates), .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS, .per_second = 1000000000},
    {sizeof(*usual_rates), .config = PERF_COUNT_HW_BRANCH_MISSES, .per_second = 10000000},
};

const char *perk_simulator_model_name(size_t index)
{
    return index < COUNT_OF(models) ? models[index].name : NULL;
}

const char *pmu_reach_list(enum pmu_reach reach, unsigned cpu_count, char list[32])
{
    unsigned first = reach == ON_SECOND_HALF ? cpu_count / 2 : 0;
    unsigned end = reach == ON_FIRST_CPU ? 1 : reach == ON_FIRST_HALF ? cpu_count / 2 : cpu_count;

    snprintf(list, 32, end - first > 1 ? "%u-%u" : "%u", first, end - 1);
    return list;
}

static int add_model(struct perk_simulator *simulator, const struct model *model,
                     unsigned cpu_count)
{
    char cpus[32];

    for (const struct pmu_model *pmu = model->pmus; pmu < model->pmus + MOST_PMUS && pmu->name;
         pmu++)
        TRY(simulator_add_pmu(
            simulator,
            &(struct perk_simulated_pmu){0, pmu->type, pmu->counters,
                                         pmu_reach_list(pmu->reach, cpu_count, cpus), pmu->driver,
                                         pmu->max_precise},
            pmu));
    for (size_t i = 0; i < COUNT_OF(usual_rates); i++)
        TRY(perk_simulator_add_event(simulator, &usual_rates[i]));

    SIMULATOR_LOCK(simulator);
    simulator->cpu_count = cpu_count;
    return 0;
}

int perk_simulator_add_model(struct perk_simulator *simulator, const char *name, unsigned cpu_count)
{
    AUTO_TEXT struct text names = {0};

    if (cpu_count < 2 || cpu_count > MOST_CPUS)
        return failure(ERANGE, "a model has from 2 to %d CPUs", MOST_CPUS);
    for (const struct model *model = models; model < models + COUNT_OF(models); model++) {
        if (!strcmp(model->name, name))
            return add_model(simulator, model, cpu_count);
        text_printf(&names, names.size ? ", %s" : "%s", model->name);
    }
    return failure(ENOENT, "there is no model '%.100s'; there are %s", name, text_string(&names));
}

const char *perk_simulator_cpuid(struct perk_simulator *simulator)
{
    SIMULATOR_LOCK(simulator);
    vec_each(pmu, &simulator->pmus) {
        if (pmu->model)
            return pmu->model->cpuid;
    }
    return NULL;
}

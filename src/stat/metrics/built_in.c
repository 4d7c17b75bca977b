/*
 * The sources are Intel's TMA method, the tables of pipeline utilization in AMD's Processor
 * Programming Reference, and Arm's Telemetry Specification of each Neoverse core. Names are those
 * that perf's users know.
 */
#include "stat/metrics/built_in.h"

#include "kernel/policy.h"

#include <strings.h>

enum formula_role {
    ROLE_STEP,
    ROLE_LEVEL_1,
    ROLE_LEVEL_2,
    ROLE_OTHER, /* has its own groups and unit */
};

/* Lists of these end with a row that has no name. */
struct metric_formula {
    const char *name;
    const char *expression;
    enum formula_role role;
    const char *threshold;
    const char *description;
    const char *groups;
    const char *scale_unit;
};

struct raw_event {
    const char *name;
    uint64_t code;
};

/* clang-format off */
#define INTEL(event, umask, cmask) ((event) | (umask) << 8 | (cmask) << 24)
#define INTEL_EDGE (1 << 18)
#define AMD(event, umask, cmask) \
    (((event) & 0xff) | (umask) << 8 | (cmask) << 24 | (uint64_t)((event) >> 8) << 32)

#define LEVEL_1(name, formula, threshold, text) {name, formula, ROLE_LEVEL_1, threshold, text}
#define LEVEL_2(name, formula, threshold, text) {name, formula, ROLE_LEVEL_2, threshold, text}
#define METRIC(name, formula, threshold, groups, unit, text) \
    {name, formula, ROLE_OTHER, threshold, text, groups, unit}
#define MISS_RATE(name, misses, accesses, groups, text) \
    METRIC(name, misses " / " accesses, name " > 0.05", groups, "100%", text)
#define RATE(name, event, unit, text) \
    METRIC(name, event " * 1e9 / task\\-clock", NULL, "Default", unit, text)

#define FRONTEND "Slots left empty since no instruction had been fetched and decoded"
#define BAD_SPECULATION "Slots spent on work that was thrown away, and on recovering from it"
#define BACKEND "Slots stalled for want of data or of an execution unit"
#define RETIRING "Slots that did useful work"
#define FETCH_LATENCY "Frontend stalls in which nothing arrived, as after a miss of the code"
#define FETCH_BANDWIDTH "Frontend stalls in which too little arrived"
#define MISPREDICTS "Slots lost to mispredicted branches"
#define CLEARS "Slots lost to other restarts of the pipeline, as for the order of memory accesses"
#define MEMORY "Backend stalls on loads and stores"
#define CORE "Backend stalls on execution units and on chains of dependent instructions"
#define HEAVY "Useful slots of instructions that take several operations or microcode"
#define LIGHT "Useful slots of simple instructions"

static const struct metric_formula common[] = {
    METRIC("CPUs_utilized", "task\\-clock / (duration_time * 1e9)", NULL, "Default", "1CPUs",
           "How many CPUs were busy on average"),
    RATE("cs_per_second", "context\\-switches", "1cs/sec", "Context switches a second of CPU time"),
    RATE("migrations_per_second", "cpu\\-migrations", "1migrations/sec",
         "Moves to another CPU a second of CPU time"),
    RATE("page_faults_per_second", "page\\-faults", "1faults/sec", "Faults a second of CPU time"),
    METRIC("cycles_frequency", "cycles / task\\-clock", NULL, "Default", "1GHz",
           "The clock rate while running"),
    METRIC("insn_per_cycle", "instructions / cycles", "insn_per_cycle < 1", "Default",
           "1instructions", "Instructions for each cycle"),
    METRIC("branch_frequency", "branches / task\\-clock", NULL, "Default", "1000M/sec",
           "Branches a second of CPU time"),
    MISS_RATE("branch_miss_rate", "branch\\-misses", "branches", "Default",
              "Branches that were mispredicted"),
    METRIC("frontend_cycles_idle", "stalled\\-cycles\\-frontend / cycles",
           "frontend_cycles_idle > 0.1", "Stalls", NULL, "Cycles in which the frontend stalled"),
    METRIC("backend_cycles_idle", "stalled\\-cycles\\-backend / cycles",
           "backend_cycles_idle > 0.2", "Stalls", NULL, "Cycles in which the backend stalled"),
    METRIC("stalled_cycles_per_instruction",
           "max(stalled\\-cycles\\-frontend, stalled\\-cycles\\-backend) / instructions", NULL,
           "Stalls", NULL, "Stalls for each instruction, of the end that has more"),
    MISS_RATE("cache_miss_rate", "cache\\-misses", "cache\\-references", "Caches",
              "References to the last cache that missed"),
    MISS_RATE("l1d_miss_rate", "L1\\-dcache\\-load\\-misses", "L1\\-dcache\\-loads",
              "Default2;Caches", "Loads that missed the first data cache"),
    MISS_RATE("llc_miss_rate", "LLC\\-load\\-misses", "LLC\\-loads", "Default2;Caches",
              "Loads from the last cache that missed"),
    MISS_RATE("l1i_miss_rate", "L1\\-icache\\-load\\-misses", "L1\\-icache\\-loads",
              "Default3;Caches", "Fetches that missed the instruction cache"),
    MISS_RATE("dtlb_miss_rate", "dTLB\\-load\\-misses", "dTLB\\-loads", "Default3",
              "Loads that missed the data TLB"),
    MISS_RATE("itlb_miss_rate", "iTLB\\-load\\-misses", "iTLB\\-loads", "Default3",
              "Fetches that missed the instruction TLB"),
    MISS_RATE("l1_prefetch_miss_rate", "L1\\-dcache\\-prefetch\\-misses",
              "L1\\-dcache\\-prefetches", "Default4",
              "Prefetches that missed the first data cache"),
    {0},
};

/* The kernel names these events where the processor has them. */
static const struct metric_formula intel[] = {
    METRIC("smi_cycles", "(msr@aperf@ - cycles) / msr@aperf@ if msr@smi@ > 0 else 0",
           "smi_cycles > 0.1", "smi", "100%", "Cycles spent in system management interrupts"),
    METRIC("smi_num", "msr@smi@", NULL, "smi", "1SMI#", "System management interrupts"),
    METRIC("tsx_transactional_cycles", "cycles\\-t / cycles", NULL, "transaction", "100%",
           "Cycles inside transactions"),
    METRIC("tsx_aborted_cycles", "max(cycles\\-t - cycles\\-ct, 0) / cycles", NULL, "transaction",
           "100%", "Cycles inside transactions that were aborted"),
    METRIC("tsx_cycles_per_transaction", "cycles\\-t / tx\\-start", NULL, "transaction",
           "1cycles / transaction", "The length of a transaction"),
    METRIC("tsx_cycles_per_elision", "cycles\\-t / el\\-start if has_event(el\\-start) else 0",
           NULL, "transaction", "1cycles / elision", "The length of an elided lock"),
    {0},
};

/* Each generation of Intel's cores gives the steps that these name. */
static const struct metric_formula intel_large[] = {
    {"parts", "topdown\\-fe\\-bound + topdown\\-bad\\-spec + topdown\\-retiring + "
              "topdown\\-be\\-bound"},
    LEVEL_1("tma_frontend_bound", "topdown\\-fe\\-bound / parts - dropped",
            "tma_frontend_bound > 0.15", FRONTEND),
    LEVEL_1("tma_bad_speculation",
            "max(1 - (tma_frontend_bound + tma_backend_bound + tma_retiring), 0)",
            "tma_bad_speculation > 0.15", BAD_SPECULATION),
    LEVEL_1("tma_backend_bound", "topdown\\-be\\-bound / parts + cleared",
            "tma_backend_bound > 0.2", BACKEND),
    LEVEL_1("tma_retiring", "topdown\\-retiring / parts", "tma_retiring > 0.7", RETIRING),
    LEVEL_2("tma_fetch_latency", "starved - dropped",
            "tma_fetch_latency > 0.1 & tma_frontend_bound > 0.15", FETCH_LATENCY),
    LEVEL_2("tma_fetch_bandwidth", "max(0, tma_frontend_bound - tma_fetch_latency)",
            "tma_fetch_bandwidth > 0.2", FETCH_BANDWIDTH),
    LEVEL_2("tma_branch_mispredicts", "mispredicted",
            "tma_branch_mispredicts > 0.1 & tma_bad_speculation > 0.15", MISPREDICTS),
    LEVEL_2("tma_machine_clears", "max(0, tma_bad_speculation - tma_branch_mispredicts)",
            "tma_machine_clears > 0.1 & tma_bad_speculation > 0.15", CLEARS),
    LEVEL_2("tma_memory_bound", "waiting", "tma_memory_bound > 0.2 & tma_backend_bound > 0.2",
            MEMORY),
    LEVEL_2("tma_core_bound", "max(0, tma_backend_bound - tma_memory_bound)",
            "tma_core_bound > 0.1 & tma_backend_bound > 0.2", CORE),
    LEVEL_2("tma_heavy_operations", "heavy", "tma_heavy_operations > 0.1", HEAVY),
    LEVEL_2("tma_light_operations", "max(0, tma_retiring - tma_heavy_operations)",
            "tma_light_operations > 0.6", LIGHT),
    {0},
};

static const struct metric_formula drops_operations[] = {
    {"dropped", "INT_MISC.UOP_DROPPING / slots"}, {0}};
static const struct metric_formula drops_nothing[] = {{"dropped", "0"}, {0}};

static const struct metric_formula ice_lake[] = {
    {"cleared", "5 * INT_MISC.CLEARS_COUNT / slots"},
    {"starved", "5 * IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE / slots"},
    {"mispredicted", "tma_bad_speculation * BR_MISP_RETIRED.ALL_BRANCHES / "
                     "(BR_MISP_RETIRED.ALL_BRANCHES + MACHINE_CLEARS.COUNT)"},
    {"few_ports", "EXE_ACTIVITY.1_PORTS_UTIL + tma_retiring * EXE_ACTIVITY.2_PORTS_UTIL"},
    {"waiting", "tma_backend_bound * (CYCLE_ACTIVITY.STALLS_MEM_ANY + EXE_ACTIVITY.BOUND_ON_STORES)"
                " / (CYCLE_ACTIVITY.STALLS_TOTAL + few_ports + EXE_ACTIVITY.BOUND_ON_STORES)"},
    {"microcoded", "IDQ.MS_UOPS / slots * UOPS_RETIRED.SLOTS / UOPS_ISSUED.ANY"},
    {"heavy", "microcoded + "
              "tma_retiring * (UOPS_DECODED.DEC0 - UOPS_DECODED.DEC0_CYCLES) / IDQ.MITE_UOPS"},
    {0},
};

static const struct raw_event ice_lake_events[] = {
    {"INT_MISC.UOP_DROPPING", INTEL(0x0d, 0x10, 0)},
    {"INT_MISC.CLEARS_COUNT", INTEL(0x0d, 0x01, 1) | INTEL_EDGE},
    {"IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE", INTEL(0x9c, 0x01, 5)},
    {"BR_MISP_RETIRED.ALL_BRANCHES", INTEL(0xc5, 0, 0)},
    {"MACHINE_CLEARS.COUNT", INTEL(0xc3, 0x01, 1) | INTEL_EDGE},
    {"CYCLE_ACTIVITY.STALLS_MEM_ANY", INTEL(0xa3, 0x14, 20)},
    {"CYCLE_ACTIVITY.STALLS_TOTAL", INTEL(0xa3, 0x04, 4)},
    {"EXE_ACTIVITY.1_PORTS_UTIL", INTEL(0xa6, 0x02, 0)},
    {"EXE_ACTIVITY.2_PORTS_UTIL", INTEL(0xa6, 0x04, 0)},
    {"EXE_ACTIVITY.BOUND_ON_STORES", INTEL(0xa6, 0x40, 2)},
    {"IDQ.MS_UOPS", INTEL(0x79, 0x30, 0)},
    {"IDQ.MITE_UOPS", INTEL(0x79, 0x04, 0)},
    {"UOPS_RETIRED.SLOTS", INTEL(0xc2, 0x02, 0)},
    {"UOPS_ISSUED.ANY", INTEL(0x0e, 0x01, 0)},
    {"UOPS_DECODED.DEC0", INTEL(0x56, 0x01, 0)},
    {"UOPS_DECODED.DEC0_CYCLES", INTEL(0x56, 0x01, 1)},
    {0},
};

/* From Golden Cove on, the hardware gives level 2 as well. */
static const struct metric_formula golden_cove[] = {
    {"cleared", "0"},
    {"starved", "topdown\\-fetch\\-lat / parts"},
    {"mispredicted", "topdown\\-br\\-mispredict / parts"},
    {"waiting", "topdown\\-mem\\-bound / parts"},
    {"heavy", "topdown\\-heavy\\-ops / parts"},
    {0},
};

static const struct raw_event golden_cove_events[] = {
    {"INT_MISC.UOP_DROPPING", INTEL(0xad, 0x10, 0)}, {0}};

static const struct metric_formula intel_small[] = {
    {"all_slots", "width * cycles"},
    LEVEL_1("tma_frontend_bound", "topdown\\-fe\\-bound / all_slots", "tma_frontend_bound > 0.2",
            FRONTEND),
    LEVEL_1("tma_bad_speculation", "wasted", "tma_bad_speculation > 0.15", BAD_SPECULATION),
    LEVEL_1("tma_backend_bound", "topdown\\-be\\-bound / all_slots", "tma_backend_bound > 0.1",
            BACKEND),
    LEVEL_1("tma_retiring", "topdown\\-retiring / all_slots", "tma_retiring > 0.75", RETIRING),
    LEVEL_2("tma_ifetch_latency", "TOPDOWN_FE_BOUND.FRONTEND_LATENCY / all_slots",
            "tma_ifetch_latency > 0.15 & tma_frontend_bound > 0.2", FETCH_LATENCY),
    LEVEL_2("tma_ifetch_bandwidth", "TOPDOWN_FE_BOUND.FRONTEND_BANDWIDTH / all_slots",
            "tma_ifetch_bandwidth > 0.1 & tma_frontend_bound > 0.2", FETCH_BANDWIDTH),
    LEVEL_2("tma_branch_mispredicts", "TOPDOWN_BAD_SPECULATION.MISPREDICT / all_slots",
            "tma_branch_mispredicts > 0.05 & tma_bad_speculation > 0.15", MISPREDICTS),
    LEVEL_2("tma_machine_clears", "TOPDOWN_BAD_SPECULATION.MACHINE_CLEARS / all_slots",
            "tma_machine_clears > 0.05 & tma_bad_speculation > 0.15", CLEARS),
    LEVEL_2("tma_resource_bound", "tma_backend_bound - tma_core_bound",
            "tma_resource_bound > 0.2 & tma_backend_bound > 0.1",
            "Backend stalls on a full buffer or scheduler, as while loads wait"),
    LEVEL_2("tma_core_bound", "TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS / all_slots",
            "tma_core_bound > 0.1 & tma_backend_bound > 0.1",
            "Backend stalls on limits to what can be issued together"),
    {0},
};

static const struct metric_formula gracemont[] = {
    {"wasted", "1 - (tma_frontend_bound + tma_backend_bound + tma_retiring)"}, {0}};
static const struct metric_formula crestmont[] = {
    {"wasted", "topdown\\-bad\\-spec / all_slots"}, {0}};

static const struct raw_event intel_small_events[] = {
    {"TOPDOWN_FE_BOUND.FRONTEND_LATENCY", INTEL(0x71, 0x72, 0)},
    {"TOPDOWN_FE_BOUND.FRONTEND_BANDWIDTH", INTEL(0x71, 0x8d, 0)},
    {"TOPDOWN_BAD_SPECULATION.MISPREDICT", INTEL(0x73, 0x04, 0)},
    {"TOPDOWN_BAD_SPECULATION.MACHINE_CLEARS", INTEL(0x73, 0x03, 0)},
    {"TOPDOWN_BE_BOUND.ALLOC_RESTRICTIONS", INTEL(0x74, 0x01, 0)},
    {0},
};

static const struct metric_formula zen[] = {
    {"all_slots", "width * ls_not_halted_cyc"},
    {"restarts", "ex_ret_brn_misp + resyncs"},
    {"of_loads", "d_ratio(ex_no_retire.load_not_complete, ex_no_retire.not_complete)"},
    {"of_microcode", "d_ratio(ex_ret_ucode_ops, ex_ret_ops)"},
    LEVEL_1("frontend_bound", "de_no_dispatch_per_slot.no_ops_from_frontend / all_slots", NULL,
            FRONTEND),
    LEVEL_1("bad_speculation", "(de_src_op_disp.all - ex_ret_ops) / all_slots", NULL,
            BAD_SPECULATION),
    LEVEL_1("backend_bound", "de_no_dispatch_per_slot.backend_stalls / all_slots", NULL, BACKEND),
    LEVEL_1("retiring", "ex_ret_ops / all_slots", NULL, RETIRING),
    LEVEL_1("smt_contention", "de_no_dispatch_per_slot.smt_contention / all_slots", NULL,
            "Slots that went to the other thread of the core"),
    LEVEL_2("frontend_bound_latency", "width * de_no_dispatch_per_slot.empty_cycles / all_slots",
            NULL, FETCH_LATENCY),
    LEVEL_2("frontend_bound_bandwidth", "frontend_bound - frontend_bound_latency", NULL,
            FETCH_BANDWIDTH),
    LEVEL_2("bad_speculation_mispredicts", "bad_speculation * d_ratio(ex_ret_brn_misp, restarts)",
            NULL, MISPREDICTS),
    LEVEL_2("bad_speculation_pipeline_restarts", "bad_speculation * d_ratio(resyncs, restarts)",
            NULL, CLEARS),
    LEVEL_2("backend_bound_memory", "backend_bound * of_loads", NULL, MEMORY),
    LEVEL_2("backend_bound_cpu", "backend_bound * (1 - of_loads)", NULL, CORE),
    LEVEL_2("retiring_microcode", "retiring * of_microcode", NULL, HEAVY),
    LEVEL_2("retiring_fastpath", "retiring * (1 - of_microcode)", NULL, LIGHT),
    {0},
};

static const struct metric_formula zen_4[] = {{"resyncs", "resyncs_or_nc_redirects"}, {0}};
static const struct metric_formula zen_5[] = {{"resyncs", "bp_redirects.resync"}, {0}};

#define ZEN_EVENTS(width) \
    {"ls_not_halted_cyc", AMD(0x76, 0, 0)}, \
    {"de_no_dispatch_per_slot.no_ops_from_frontend", AMD(0x1a0, 0x01, 0)}, \
    {"de_no_dispatch_per_slot.empty_cycles", AMD(0x1a0, 0x01, width)}, \
    {"de_no_dispatch_per_slot.backend_stalls", AMD(0x1a0, 0x1e, 0)}, \
    {"de_no_dispatch_per_slot.smt_contention", AMD(0x1a0, 0x60, 0)}, \
    {"de_src_op_disp.all", AMD(0xaa, 0x07, 0)}, \
    {"ex_ret_ops", AMD(0xc1, 0, 0)}, \
    {"ex_ret_ucode_ops", AMD(0x1c2, 0, 0)}, \
    {"ex_ret_brn_misp", AMD(0xc3, 0, 0)}, \
    {"ex_no_retire.not_complete", AMD(0xd6, 0x02, 0)}, \
    {"ex_no_retire.load_not_complete", AMD(0xd6, 0xa2, 0)}

static const struct raw_event zen_4_events[] = {
    ZEN_EVENTS(6), {"resyncs_or_nc_redirects", AMD(0x96, 0, 0)}, {0}};
static const struct raw_event zen_5_events[] = {
    ZEN_EVENTS(8), {"bp_redirects.resync", AMD(0x9f, 0x01, 0)}, {0}};

/* It counts stalls by the cycle, and not by the slot. */
static const struct metric_formula neoverse_n1[] = {
    LEVEL_1("frontend_stalled_cycles", "STALL_FRONTEND / CPU_CYCLES", NULL,
            "Cycles in which no instruction had been fetched and decoded"),
    LEVEL_1("backend_stalled_cycles", "STALL_BACKEND / CPU_CYCLES", NULL,
            "Cycles stalled for want of data or of an execution unit"),
    LEVEL_1("unstalled_cycles", "1 - frontend_stalled_cycles - backend_stalled_cycles", NULL,
            "Cycles in which something was issued"),
    {0},
};

/* The stalls after a wrong guess count as the frontend's or the backend's, and are moved. */
static const struct metric_formula neoverse[] = {
    {"all_slots", "width * CPU_CYCLES"},
    {"issued", "1 - (STALL_SLOT - excess) / all_slots"},
    LEVEL_1("frontend_bound", "(STALL_SLOT_FRONTEND - excess) / all_slots - frontend_flush", NULL,
            FRONTEND),
    LEVEL_1("bad_speculation",
            "issued * (1 - OP_RETIRED / OP_SPEC) + frontend_flush + backend_flush", NULL,
            BAD_SPECULATION),
    LEVEL_1("backend_bound", "STALL_SLOT_BACKEND / all_slots - backend_flush", NULL, BACKEND),
    LEVEL_1("retiring", "issued * OP_RETIRED / OP_SPEC", NULL, RETIRING),
    {0},
};

static const struct metric_formula neoverse_v1[] = {
    {"excess", "0"},
    {"frontend_flush", "4 * BR_MIS_PRED / CPU_CYCLES"},
    {"backend_flush", "0"},
    {0},
};

/* Before r0p3, an N2 counts one stalled slot too many in each cycle. */
static const struct metric_formula neoverse_n2_v2[] = {
    {"excess", "CPU_CYCLES if strcmp_cpuid_str(0x410fd490) ^ strcmp_cpuid_str(0x410fd493) else 0"},
    {"frontend_flush", "BR_MIS_PRED / CPU_CYCLES"},
    {"backend_flush", "3 * BR_MIS_PRED / CPU_CYCLES"},
    {0},
};

/* Arm defines no second level for these cores, but they tell the longest stalls apart. */
static const struct metric_formula neoverse_long_misses[] = {
    LEVEL_2("backend_mem_bound", "STALL_BACKEND_MEM / STALL_BACKEND", NULL,
            "Of the backend's stalled cycles, those on a miss of the core's last cache"),
    LEVEL_2("backend_core_bound", "1 - backend_mem_bound", NULL,
            "Of the backend's stalled cycles, those on the core and its own caches"),
    {0},
};

static const struct metric_formula neoverse_n3_v3[] = {
    {"excess", "0"},
    {"frontend_flush", "STALL_FRONTEND_FLUSH / CPU_CYCLES"},
    {"backend_flush", "0"},
    LEVEL_2("frontend_mem_bound", "STALL_FRONTEND_MEMBOUND / STALL_FRONTEND", NULL,
            "Of the frontend's stalled cycles, those on caches and TLBs"),
    LEVEL_2("frontend_core_bound", "STALL_FRONTEND_CPUBOUND / STALL_FRONTEND", NULL,
            "Of the frontend's stalled cycles, those on the core"),
    LEVEL_2("backend_mem_bound", "STALL_BACKEND_MEMBOUND / STALL_BACKEND", NULL,
            "Of the backend's stalled cycles, those on caches and TLBs"),
    LEVEL_2("backend_core_bound", "STALL_BACKEND_CPUBOUND / STALL_BACKEND", NULL,
            "Of the backend's stalled cycles, those on the core"),
    {0},
};

static const struct raw_event arm_events[] = {
    {"BR_MIS_PRED", 0x10}, {"CPU_CYCLES", 0x11}, {"STALL_FRONTEND", 0x23}, {"STALL_BACKEND", 0x24},
    {"OP_RETIRED", 0x3a}, {"OP_SPEC", 0x3b}, {"STALL_SLOT_BACKEND", 0x3d},
    {"STALL_SLOT_FRONTEND", 0x3e}, {"STALL_SLOT", 0x3f}, {"STALL_BACKEND_MEM", 0x4005},
    {"STALL_FRONTEND_MEMBOUND", 0x8158}, {"STALL_FRONTEND_CPUBOUND", 0x8160},
    {"STALL_FRONTEND_FLUSH", 0x8162}, {"STALL_BACKEND_MEMBOUND", 0x8164},
    {"STALL_BACKEND_CPUBOUND", 0x816a}, {0},
};

#define ALDER_LAKE "GenuineIntel-6-(97|9A|B7|BA|BF)"
#define METEOR_LAKE "GenuineIntel-6-(AA|AC|B5)"
#define LUNAR_LAKE "GenuineIntel-6-(BD|C5|C6|CC|D5)" /* with Arrow Lake and Panther Lake */

/* A processor has each row that fits it. */
static const struct core_design {
    const char *processors;
    const char *pmu;
    const struct metric_formula *formulas[3];
    const struct raw_event *events;
    unsigned counters; /* with that of cycles, where the formulas use it */
    const char *width; /* slots in a cycle */
} designs[] = {
    {"GenuineIntel-6-(6A|6C|7D|7E|8C|8D|A7)", "", {intel_large, ice_lake, drops_operations},
     ice_lake_events, 8},
    {"GenuineIntel-6-(8F|CF|AD|AE)", "", {intel_large, golden_cove, drops_operations},
     golden_cove_events, 8},
    {ALDER_LAKE, "cpu_core", {intel_large, golden_cove, drops_operations}, golden_cove_events, 8},
    {METEOR_LAKE, "cpu_core", {intel_large, golden_cove, drops_operations}, golden_cove_events, 8},
    {LUNAR_LAKE, "cpu_core", {intel_large, golden_cove, drops_nothing}, NULL, 8},
    {ALDER_LAKE, "cpu_atom", {intel_small, gracemont}, intel_small_events, 7, "5"},
    {METEOR_LAKE, "cpu_atom", {intel_small, crestmont}, intel_small_events, 9, "6"},
    {LUNAR_LAKE, "cpu_atom", {intel_small, crestmont}, intel_small_events, 9, "8"},
    {"GenuineIntel-6-C5", "cpu_lowpower", {intel_small, gracemont}, intel_small_events, 9, "6"},
    {"GenuineIntel-6-BE", "", {intel_small, gracemont}, intel_small_events, 7, "5"},
    {"GenuineIntel-6-(AF|B6)", "", {intel_small, crestmont}, intel_small_events, 9, "6"},
    {"GenuineIntel-6-DD", "", {intel_small, crestmont}, intel_small_events, 9, "8"},
    {"GenuineIntel-[0-9]+-[0-9A-F]+", "", {intel}},
    {"AuthenticAMD-25-[167A][0-9A-F]", "", {zen, zen_4}, zen_4_events, 6, "6"},
    {"AuthenticAMD-26-[12467]?[0-9A-F]", "", {zen, zen_5}, zen_5_events, 6, "8"},
    {"0x00000000410fd0c0", "", {neoverse_n1}, arm_events, 7},
    {"0x00000000410fd400", "", {neoverse, neoverse_v1, neoverse_long_misses}, arm_events, 7, "8"},
    {"0x00000000410fd490", "", {neoverse, neoverse_n2_v2, neoverse_long_misses}, arm_events, 7, "5"},
    {"0x00000000410fd4f0", "", {neoverse, neoverse_n2_v2, neoverse_long_misses}, arm_events, 7, "8"},
    {"0x00000000410fd8e0", "", {neoverse, neoverse_n3_v3}, arm_events, 7, "5"},
    {"0x00000000410fd830", "", {neoverse, neoverse_n3_v3}, arm_events, 7, "10"},
    {"0x00000000410fd840", "", {neoverse, neoverse_n3_v3}, arm_events, 7, "10"},
};
/* clang-format on */

static int add_formulas(struct metric_catalog *catalog, const struct metric_formula *formula,
                        const char *pmu)
{
    static const char *const level_groups[ROLE_OTHER + 1] = {"", "TopdownL1;PipelineL1",
                                                             "TopdownL2;PipelineL2"};

    for (; formula && formula->name; formula++) {
        bool is_share = formula->role == ROLE_LEVEL_1 || formula->role == ROLE_LEVEL_2;
        struct vendor_metric metric = {
            .name = formula->name,
            .expression = formula->expression,
            .threshold = formula->threshold ?: "",
            .groups = formula->groups ?: level_groups[formula->role],
            .scale_unit = formula->scale_unit ?: (is_share ? "100%" : ""),
            .description = formula->description ?: "",
            .pmu = pmu,
        };

        metric.long_description = metric.constraint = "";
        metric.no_group = metric.aggregation = metric.file = "";
        TRY(vec_push(&catalog->metrics, metric));
    }
    return 0;
}

int built_in_add_metrics(struct metric_catalog *catalog, const struct processor_id *id)
{
    for (const struct core_design *design = designs; design < designs + COUNT_OF(designs);
         design++) {
        const struct metric_formula width[] = {{"width", design->width}, {0}};

        if (!processor_id_matches(id, design->processors))
            continue;
        for (size_t i = 0; i < COUNT_OF(design->formulas); i++)
            TRY(add_formulas(catalog, design->formulas[i], design->pmu));
        TRY(add_formulas(catalog, design->width ? width : NULL, design->pmu));
    }
    return add_formulas(catalog, common, "");
}

const char *built_in_common_formula(const char *name)
{
    const struct metric_formula *formula = common;

    while (formula->name && strcmp(formula->name, name) != 0)
        formula++;
    return formula->expression;
}

static const struct core_design *find_design(const struct processor_id *id, const char *pmu)
{
    for (size_t i = 0; i < COUNT_OF(designs); i++) {
        if (!strcmp(designs[i].pmu, pmu) && processor_id_matches(id, designs[i].processors))
            return &designs[i];
    }
    return NULL;
}

uint64_t built_in_event_code(const struct processor_id *id, const char *pmu, const char *name)
{
    const struct core_design *design = find_design(id, pmu);

    for (const struct raw_event *event = design ? design->events : NULL; event && event->name;
         event++) {
        if (!strcasecmp(event->name, name))
            return event->code;
    }
    return 0;
}

unsigned built_in_counter_count(const struct processor_id *id, const char *pmu)
{
    const struct core_design *design = find_design(id, pmu);
    return design && design->counters ? design->counters - policy_has_nmi_watchdog() : 0;
}

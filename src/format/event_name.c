#include "format/event_name.h"

#include <inttypes.h>
#include <linux/hw_breakpoint.h>

const struct generic_event generic_events[] = {
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles", "cpu-cycles"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "instructions"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, "cache-references"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "cache-misses"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches", "branch-instructions"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, "branch-misses"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, "bus-cycles"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend",
     "idle-cycles-frontend"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, "stalled-cycles-backend",
     "idle-cycles-backend"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, "ref-cycles"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, "task-clock"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, "page-faults", "faults"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, "context-switches", "cs"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, "cpu-migrations", "migrations"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, "minor-faults"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, "major-faults"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS, "alignment-faults"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS, "emulation-faults"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, "dummy"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT, "bpf-output"},
    {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES, "cgroup-switches"},
    {0},
};

const struct cache_word cache_names[PERF_COUNT_HW_CACHE_MAX] = {
    [PERF_COUNT_HW_CACHE_L1D] = {{"L1-dcache", "l1-d", "l1d", "L1-data"}},
    [PERF_COUNT_HW_CACHE_L1I] = {{"L1-icache", "l1-i", "l1i", "L1-instruction"}},
    [PERF_COUNT_HW_CACHE_LL] = {{"LLC", "L2"}},
    [PERF_COUNT_HW_CACHE_DTLB] = {{"dTLB", "d-tlb", "Data-TLB"}},
    [PERF_COUNT_HW_CACHE_ITLB] = {{"iTLB", "i-tlb", "Instruction-TLB"}},
    [PERF_COUNT_HW_CACHE_BPU] = {{"branch", "bpu", "btb", "bpc"}},
    [PERF_COUNT_HW_CACHE_NODE] = {{"node"}},
};

/* The second spelling is the plural, which names the accesses. */
const struct cache_word cache_operations[PERF_COUNT_HW_CACHE_OP_MAX] = {
    [PERF_COUNT_HW_CACHE_OP_READ] = {{"load", "loads", "read"}},
    [PERF_COUNT_HW_CACHE_OP_WRITE] = {{"store", "stores", "write"}},
    [PERF_COUNT_HW_CACHE_OP_PREFETCH] = {{"prefetch", "prefetches", "speculative-read",
                                          "speculative-load"}},
};

const struct cache_word cache_results[PERF_COUNT_HW_CACHE_RESULT_MAX] = {
    [PERF_COUNT_HW_CACHE_RESULT_ACCESS] = {{"refs", "Reference", "ops", "access"}},
    [PERF_COUNT_HW_CACHE_RESULT_MISS] = {{"misses", "miss"}},
};

bool cache_has_operation(unsigned cache, unsigned operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static const char *generic_name(uint32_t type, uint64_t config, const char *otherwise)
{
    for (const struct generic_event *event = generic_events; event->name; event++) {
        if (event->type == type && event->config == config)
            return event->name;
    }
    return otherwise;
}

static void add_cache_name(struct text *name, uint64_t config)
{
    uint8_t cache = config, operation = config >> 8, result = config >> 16;

    if (cache >= PERF_COUNT_HW_CACHE_MAX)
        text_add(name, "unknown-ext-hardware-cache-type");
    else if (operation >= PERF_COUNT_HW_CACHE_OP_MAX)
        text_add(name, "unknown-ext-hardware-cache-op");
    else if (result >= PERF_COUNT_HW_CACHE_RESULT_MAX)
        text_add(name, "unknown-ext-hardware-cache-result");
    else if (!cache_has_operation(cache, operation))
        text_add(name, "invalid-cache");
    else if (result == PERF_COUNT_HW_CACHE_RESULT_MISS)
        text_printf(name, "%s-%s-misses", cache_names[cache].spellings[0],
                    cache_operations[operation].spellings[0]);
    else
        text_printf(name, "%s-%s", cache_names[cache].spellings[0],
                    cache_operations[operation].spellings[1]);
}

void event_base_name_from_attr(const struct perf_event_attr *attr, struct text *name)
{
    switch (attr->type) {
    case PERF_TYPE_HARDWARE:
        /* On a hybrid machine the upper half names the PMU. */
        text_add(name, generic_name(attr->type, (uint32_t)attr->config, "unknown-hardware"));
        break;
    case PERF_TYPE_SOFTWARE:
        text_add(name, generic_name(attr->type, attr->config, "unknown-software"));
        break;
    case PERF_TYPE_HW_CACHE:
        add_cache_name(name, attr->config);
        break;
    case PERF_TYPE_RAW:
        text_printf(name, "raw 0x%" PRIx64, (uint64_t)attr->config);
        break;
    case PERF_TYPE_TRACEPOINT:
        text_add(name, UNKNOWN_TRACEPOINT_NAME);
        break;
    case PERF_TYPE_BREAKPOINT:
        text_printf(name, "mem:0x%" PRIx64 ":%s%s%s", (uint64_t)attr->bp_addr,
                    attr->bp_type & HW_BREAKPOINT_R ? "r" : "",
                    attr->bp_type & HW_BREAKPOINT_W ? "w" : "",
                    attr->bp_type & HW_BREAKPOINT_X ? "x" : "");
        break;
    default:
        text_printf(name, "unknown attr type: %" PRIu32, attr->type);
    }
}

static void add_modifiers(struct text *name, const struct perf_event_attr *attr)
{
    bool is_narrowed = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    /* perf's rule, odd as it is: it also shows H where that is only the default. */
    bool shows_guest =
        attr->exclude_host || attr->exclude_guest == (is_narrowed || attr->precise_ip);
    size_t start = name->size;

    text_printf(name, ":%s%s%s%.*s%s%s", is_narrowed && !attr->exclude_kernel ? "k" : "",
                is_narrowed && !attr->exclude_user ? "u" : "",
                is_narrowed && !attr->exclude_hv ? "h" : "", (int)attr->precise_ip, "ppp",
                shows_guest && !attr->exclude_host ? "H" : "",
                shows_guest && !attr->exclude_guest ? "G" : "");
    if (name->size == start + 1)
        name->size = start;
}

int event_name_from_attr(const struct perf_event_attr *attr, struct text *name)
{
    event_base_name_from_attr(attr, name);
    if (attr->type < PERF_TYPE_MAX && attr->type != PERF_TYPE_TRACEPOINT)
        add_modifiers(name, attr);
    return text_status(name);
}

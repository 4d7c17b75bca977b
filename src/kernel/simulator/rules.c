/* What perf_event_open() refuses, in the order in which the kernel and its drivers check it. */
#include "format/event.h"
#include "kernel/simulator/state.h"

enum {
    PARANOID_DENIES_CPUS = 1,
    PARANOID_DENIES_KERNEL = 2,
    PARANOID_DENIES_ALL = 3, /* with Debian's patch */

    INTEL_SLOTS = 0x0400,
    INTEL_FIRST_TOPDOWN = 0x8000,
    INTEL_MEM_LOADS = 0x01cd,
    INTEL_MEM_LOADS_AUX = 0x8203,
    AMD_CYCLES = 0x76,
    AMD_MICRO_OPS = 0xc1,
    IBS_SOFTWARE_FILTER = 1,  /* in config2 */
    IBS_LATENCY_MASK = 0xfff, /* in config1 */
    IBS_LEAST_LATENCY = 128,
    IBS_MOST_LATENCY = 2048,
    SPE_PHYSICAL_ADDRESS_OR_TIME = 6, /* in config */
};

static bool is_too_new(const struct perf_event_attr *attr, unsigned release)
{
    bool names_pmu = attr->type == PERF_TYPE_HARDWARE && attr->config >> PERF_PMU_TYPE_SHIFT;

    return (release < RELEASE(5, 13) && names_pmu) || (release < RELEASE(5, 1) && attr->ksymbol) ||
           (release < RELEASE(5, 7) && attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) ||
           (release < RELEASE(5, 9) && attr->text_poke) ||
           (release < RELEASE(5, 12) &&
            (attr->build_id || attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT)) ||
           (release < RELEASE(6, 0) && attr->read_format & PERF_FORMAT_LOST) ||
           (release < RELEASE(6, 12) && attr->inherit && attr->sample_type & PERF_SAMPLE_READ);
}

static uint64_t branches_of(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK ? attr->branch_sample_type : 0;
}

static bool is_malformed(const struct perf_event_attr *attr)
{
    uint64_t fields = attr->sample_type;

    return (fields & PERF_SAMPLE_BRANCH_STACK &&
            !(attr->branch_sample_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL)) ||
           (fields & PERF_SAMPLE_REGS_USER && !attr->sample_regs_user) ||
           (fields & PERF_SAMPLE_REGS_INTR && !attr->sample_regs_intr) ||
           (fields & PERF_SAMPLE_STACK_USER &&
            (attr->sample_stack_user >= UINT16_MAX || attr->sample_stack_user % 8)) ||
           (fields & PERF_SAMPLE_WEIGHT && fields & PERF_SAMPLE_WEIGHT_STRUCT) ||
           (fields & PERF_SAMPLE_READ && attr->inherit && !(fields & PERF_SAMPLE_TID)) ||
           attr->sample_period >> 63;
}

static bool sees_kernel(const struct perf_event_attr *attr, unsigned release)
{
    uint64_t branches = branches_of(attr), levels = branches & PERF_SAMPLE_BRANCH_PLM_ALL;

    return !attr->exclude_kernel || attr->sample_type & PERF_SAMPLE_PHYS_ADDR ||
           (levels ? levels != PERF_SAMPLE_BRANCH_USER : branches && !attr->exclude_hv) ||
           (release >= RELEASE(7, 2) &&
            (attr->text_poke ||
             (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_kernel)));
}

static bool is_denied(const struct perk_simulator *simulator,
                      const struct simulated_counter *counter, unsigned long flags)
{
    int paranoid = simulator->paranoid;
    bool is_for_cpu = counter->pid == -1 || flags & PERF_FLAG_PID_CGROUP;

    return simulator->lacks_privilege &&
           (paranoid >= PARANOID_DENIES_ALL || counter->attr.namespaces ||
            (paranoid >= PARANOID_DENIES_KERNEL &&
             sees_kernel(&counter->attr, simulator->release)) ||
            (paranoid >= PARANOID_DENIES_CPUS && is_for_cpu));
}

static bool covers(const struct simulated_pmu *pmu, int cpu)
{
    return cpu == -1 || pmu->driver == PERK_DRIVER_UNCORE || cpu_list_covers(&pmu->cpus, cpu);
}

static bool is_arm(const struct simulated_pmu *pmu)
{
    return pmu->driver == PERK_DRIVER_ARM || pmu->driver == PERK_DRIVER_APPLE;
}

/* Without a PMU of the raw type, the kernel offers generic and raw events to each in turn. */
static const struct simulated_pmu *find_pmu(const struct perk_simulator *simulator,
                                            const struct simulated_counter *counter)
{
    const struct perf_event_attr *attr = &counter->attr;
    uint32_t named = attr_is_generic(attr) ? attr->config >> PERF_PMU_TYPE_SHIFT : attr->type;
    const struct simulated_pmu *pmu = simulator_pmu(simulator, named ?: PERF_TYPE_RAW);

    if (pmu && attr_is_generic(attr) && is_arm(pmu) && simulator->release < RELEASE(6, 6))
        return NULL;
    if (pmu || (named && named != PERF_TYPE_RAW))
        return pmu;
    vec_each(other, &simulator->pmus) {
        if (is_arm(other) && covers(other, counter->cpu))
            return other;
    }
    return NULL;
}

/* Sets the counter's `code` and `generic` from whichever of the two its attr has. */
static int translate(const struct pmu_model *model, struct simulated_counter *counter)
{
    uint32_t config = (uint32_t)counter->attr.config;
    unsigned cache = config & 0xff, operation = config >> 8 & 0xff, result = config >> 16;

    if (counter->attr.type == PERF_TYPE_HW_CACHE) {
        counter->code = 0;
        return cache < PERF_COUNT_HW_CACHE_MAX && operation < PERF_COUNT_HW_CACHE_OP_MAX &&
                       result < PERF_COUNT_HW_CACHE_RESULT_MAX &&
                       model->caches[cache] >> (2 * operation + result) & 1
                   ? 0
                   : -ENOENT;
    }
    if (counter->attr.type == PERF_TYPE_HARDWARE)
        counter->code = config < PERF_COUNT_HW_MAX ? model->codes[config] : 0;
    for (unsigned generic = 0; generic < PERF_COUNT_HW_MAX; generic++) {
        if (counter->code && model->codes[generic] == counter->code)
            counter->generic = (struct generic_code){PERF_TYPE_HARDWARE, generic};
    }
    return counter->code || counter->attr.type != PERF_TYPE_HARDWARE ? 0 : -ENOENT;
}

static bool has_member(const struct perk_simulator *simulator,
                       const struct simulated_counter *leader, uint64_t code)
{
    vec_each(member, &simulator->counters) {
        if ((*member)->leader == leader && (*member)->code == code)
            return true;
    }
    return false;
}

/* Before Golden Cove there are only the four of level 1. */
static bool is_topdown_metric(const char *files, uint64_t code)
{
    uint64_t numbers = strstr(files, "/topdown-heavy-ops=") ? 0x700 : 0x300;

    return (code & ~numbers) == INTEL_FIRST_TOPDOWN && strstr(files, "/slots=");
}

static int check_intel(const struct perk_simulator *simulator, const struct simulated_pmu *pmu,
                       struct simulated_counter *counter)
{
    const uint64_t kinds =
        ~(uint64_t)(PERF_SAMPLE_BRANCH_PLM_ALL | PERF_SAMPLE_BRANCH_NO_FLAGS |
                    PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_HW_INDEX |
                    PERF_SAMPLE_BRANCH_TYPE_SAVE | PERF_SAMPLE_BRANCH_CALL_STACK);
    const struct perf_event_attr *attr = &counter->attr;
    const struct simulated_counter *leader = counter->leader;
    const char *files = pmu->model ? pmu->model->files : "";

    if ((attr->precise_ip && !attr->sample_period) ||
        (branches_of(attr) & PERF_SAMPLE_BRANCH_CALL_STACK && branches_of(attr) & kinds))
        return -EINVAL;
    if (is_topdown_metric(files, counter->code)) {
        counter->own_counter = 1U << (FIXED_COUNTER_COUNT + (counter->code >> 8 & 7));
        if (attr->sample_period || leader->code != INTEL_SLOTS || leader->attr.sample_period)
            return -EINVAL;
    }
    return counter->code == INTEL_MEM_LOADS && attr->sample_type & PERF_SAMPLE_DATA_SRC &&
                   strstr(files, "/mem-loads-aux=") &&
                   !has_member(simulator, leader, INTEL_MEM_LOADS_AUX)
               ? -ENODATA
               : 0;
}

static int check_ibs(const struct perk_simulator *simulator,
                     const struct simulated_counter *counter)
{
    const struct perf_event_attr *attr = &counter->attr;
    bool filters = simulator->release >= RELEASE(6, 14) && attr->config2 & IBS_SOFTWARE_FILTER;

    if (branches_of(attr))
        return -EOPNOTSUPP;
    return !attr->sample_period || attr->exclude_host || attr->exclude_guest ||
                   attr->exclude_idle ||
                   (!filters && (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv)) ||
                   (counter->pid != -1 && simulator->release < RELEASE(6, 2))
               ? -EINVAL
               : 0;
}

static bool is_bad_ibs_latency(const struct perk_simulator *simulator,
                               const struct simulated_pmu *pmu, const struct perf_event_attr *attr)
{
    uint64_t latency = attr->config1 & IBS_LATENCY_MASK;

    return pmu->model && strstr(pmu->model->files, "caps/ldlat=") &&
           simulator->release >= RELEASE(6, 15) && latency &&
           (latency < IBS_LEAST_LATENCY || latency > IBS_MOST_LATENCY);
}

static int check_spe(const struct perk_simulator *simulator, const struct perf_event_attr *attr)
{
    if (attr->exclude_idle)
        return -EOPNOTSUPP;
    if (attr->freq)
        return -EINVAL;
    return attr->config & SPE_PHYSICAL_ADDRESS_OR_TIME && simulator->lacks_privilege &&
                   simulator->paranoid >= PARANOID_DENIES_KERNEL
               ? -EACCES
               : 0;
}

static int check_amd(const struct perk_simulator *simulator,
                     const struct simulated_counter *counter)
{
    const uint64_t lacking = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_ABORT_TX |
                             PERF_SAMPLE_BRANCH_IN_TX | PERF_SAMPLE_BRANCH_NO_TX;

    if (!counter->attr.precise_ip)
        return branches_of(&counter->attr) & lacking ? -EOPNOTSUPP : 0;
    bool is_cycles = counter->generic.type == PERF_TYPE_HARDWARE &&
                     counter->generic.config == PERF_COUNT_HW_CPU_CYCLES;
    return is_cycles || counter->code == AMD_CYCLES || counter->code == AMD_MICRO_OPS
               ? check_ibs(simulator, counter)
               : -ENOENT;
}

static int check_driver(const struct perk_simulator *simulator, const struct simulated_pmu *pmu,
                        struct simulated_counter *counter)
{
    const struct perf_event_attr *attr = &counter->attr;
    bool is_x86_core = pmu->driver == PERK_DRIVER_INTEL || pmu->driver == PERK_DRIVER_AMD;

    if (is_x86_core && attr->precise_ip > pmu->max_precise)
        return -EOPNOTSUPP;
    switch (pmu->driver) {
    case PERK_DRIVER_INTEL:
        return check_intel(simulator, pmu, counter);
    case PERK_DRIVER_AMD:
        return check_amd(simulator, counter);
    case PERK_DRIVER_AMD_IBS:
        return is_bad_ibs_latency(simulator, pmu, attr) ? -EINVAL : check_ibs(simulator, counter);
    case PERK_DRIVER_ARM_SPE:
        return check_spe(simulator, attr);
    case PERK_DRIVER_ARM:
        return branches_of(attr) || attr->exclude_idle ? -EOPNOTSUPP : 0;
    case PERK_DRIVER_APPLE:
        return branches_of(attr) || !attr->exclude_guest ? -EOPNOTSUPP : 0;
    case PERK_DRIVER_UNCORE:
        return attr->sample_period || counter->cpu == -1 || counter->pid != -1 ||
                       attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
                       attr->exclude_idle || attr->exclude_host || attr->exclude_guest
                   ? -EINVAL
                   : 0;
    default:
        return 0;
    }
}

static int check_event(const struct perk_simulator *simulator, struct simulated_counter *counter)
{
    const struct perf_event_attr *attr = &counter->attr;
    const struct simulated_pmu *pmu = find_pmu(simulator, counter);
    int lack = pmu && pmu->model ? translate(pmu->model, counter) : 0;
    const struct perk_simulated_event *event = simulator_script(simulator, counter);
    bool is_described = simulator_event(simulator, attr->type, attr->config);

    if (event && event->open_error)
        return -event->open_error;
    if (attr->type == PERF_TYPE_SOFTWARE && branches_of(attr))
        return -EOPNOTSUPP;
    if (!pmu)
        return attr->type == PERF_TYPE_SOFTWARE || is_described ? 0 : -ENOENT;
    if (lack < 0 || !covers(pmu, counter->cpu))
        return -ENOENT;

    counter->pmu_type = pmu->type;
    for (unsigned i = 0; pmu->model && i < FIXED_COUNTER_COUNT; i++)
        counter->own_counter |= (unsigned)(counter->code && counter->code == pmu->model->fixed[i])
                                << i;
    return check_driver(simulator, pmu, counter);
}

/* A group has one target and clock, and must fit on one PMU. Software events can join any. */
static int check_group(const struct perk_simulator *simulator,
                       const struct simulated_counter *joiner)
{
    const struct simulated_counter *leader = joiner->leader;
    const struct simulated_pmu *pmu = simulator_pmu(simulator, joiner->pmu_type);
    struct counter_demand demand = {0};

    if (leader->leader != leader || leader->pid != joiner->pid || leader->cpu != joiner->cpu ||
        joiner->attr.pinned || joiner->attr.exclusive ||
        leader->attr.use_clockid != joiner->attr.use_clockid ||
        (leader->attr.use_clockid && leader->attr.clockid != joiner->attr.clockid))
        return -EINVAL;
    counter_demand_add(&demand, joiner);
    vec_each(member, &simulator->counters) {
        if ((*member)->leader != leader || !pmu || !simulator_pmu(simulator, (*member)->pmu_type))
            continue;
        counter_demand_add(&demand, *member);
        if ((*member)->pmu_type != pmu->type || demand.general > (pmu->counters ?: UINT32_MAX))
            return -EINVAL;
    }
    return 0;
}

int simulator_admit(const struct perk_simulator *simulator, struct simulated_counter *counter,
                    unsigned long flags)
{
    const struct perf_event_attr *attr = &counter->attr;

    if (is_too_new(attr, simulator->release) || is_malformed(attr))
        return -EINVAL;
    if (is_denied(simulator, counter, flags))
        return -EACCES;
    if (counter->cpu == -1 && (counter->pid == -1 || flags & PERF_FLAG_PID_CGROUP))
        return -EINVAL;
    if (simulator->cpu_count && counter->cpu >= (int)simulator->cpu_count)
        return -EINVAL;
    if (!counter->leader)
        return -EBADF;

    counter->pmu_type = NO_PMU;
    counter->code = attr->config;
    counter->generic = attr_is_generic(attr) ? (struct generic_code){attr->type, attr->config}
                                             : (struct generic_code){PERF_TYPE_MAX};
    TRY(check_event(simulator, counter));
    return counter->leader == counter ? 0 : check_group(simulator, counter);
}

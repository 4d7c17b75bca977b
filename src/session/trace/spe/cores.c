#include "session/trace/spe/cores.h"

#include "format/auxtrace_info.h"

#include <inttypes.h>

/* A MIDR, without its variant, architecture and revision. */
#define MODEL(implementer, part) ((uint32_t)(implementer) << 24 | (part) << 4)
#define MODEL_MASK MODEL(0xff, 0xfff)
#define ARM(part) MODEL(0x41, part)
#define NEOVERSE_N1 ARM(0xd0c)

/* Parts of a data source. Its level is given twice: as bits, and as a number. */
#define LEVEL(bits, number) (PERF_MEM_S(LVL, bits) | PERF_MEM_S(LVLNUM, number))
#define HIT(bits, number) (LEVEL(bits, number) | PERF_MEM_S(LVL, HIT))
#define SNOOP(result) PERF_MEM_S(SNOOP, result)
#define PEER PERF_MEM_S(SNOOPX, PEER)
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)

enum {
    SOURCE_LIMIT = 19,
    LEVEL_BITS = (1 << PERF_MEM_SNOOP_SHIFT) - (1 << PERF_MEM_LVL_SHIFT),
    SNOOP_BITS = (1 << PERF_MEM_LOCK_SHIFT) - (1 << PERF_MEM_SNOOP_SHIFT),
};

static const uint64_t neoverse_sources[SOURCE_LIMIT] = {
    [0] = HIT(L1, L1) | SNOOP(NONE),
    [8] = HIT(L2, L2) | SNOOP(NONE),
    [9] = HIT(L2, L2) | PEER,        /* another core */
    [10] = HIT(L3, L3) | PEER,       /* the core's cluster */
    [11] = HIT(L3, L3) | SNOOP(HIT), /* the system's cache */
    [12] = HIT(L3, L3) | PEER,       /* another cluster */
    [13] = LEVEL(NA, NA) | REMOTE | PEER,
    [14] = HIT(LOC_RAM, RAM) | SNOOP(NONE),
};

static const uint64_t ampere_sources[SOURCE_LIMIT] = {
    [0] = HIT(L2, L2) | PEER, /* a cache or device on the chip */
    [3] = HIT(L3, L3) | SNOOP(HIT),
    [5] = LEVEL(NA, NA) | REMOTE | PEER,
    [7] = HIT(LOC_RAM, RAM) | SNOOP(NONE),
    [8] = HIT(L1, L1) | SNOOP(NONE),
    [9] = HIT(L2, L2) | SNOOP(NONE),
};

static const uint64_t hisilicon_sources[SOURCE_LIMIT] = {
    [0] = HIT(L2, L2) | PEER,
    [1] = HIT(L2, L2) | PEER | SNOOP(HITM),
    [2] = HIT(L3, L3) | SNOOP(HIT),
    [3] = HIT(L3, L3) | SNOOP(HITM),
    [4] = HIT(REM_CCE1, L3) | PEER, /* another cluster */
    [5] = HIT(REM_CCE1, L3) | PEER | SNOOP(HITM),
    [6] = LEVEL(REM_CCE2, ANY_CACHE) | REMOTE | PEER, /* another socket */
    [7] = LEVEL(REM_CCE2, ANY_CACHE) | REMOTE | PEER | SNOOP(HITM),
    [8] = HIT(LOC_RAM, RAM) | SNOOP(NONE),
    [9] = HIT(REM_RAM1, RAM) | REMOTE,
    [13] = HIT(IO, IO) | SNOOP(NONE),
    [16] = HIT(L2, L2) | SNOOP(NONE),
    [17] = HIT(L2, L2) | SNOOP(HITM),
    [18] = HIT(L1, L1) | SNOOP(NONE),
};

static const struct {
    uint32_t model;
    const uint64_t *sources;
} models[] = {
    {NEOVERSE_N1, neoverse_sources},         /* Graviton 2 */
    {ARM(0xd40), neoverse_sources},          /* Neoverse V1: Graviton 3 */
    {ARM(0xd44), neoverse_sources},          /* Cortex-X1 */
    {ARM(0xd49), neoverse_sources},          /* Neoverse N2 */
    {ARM(0xd4b), neoverse_sources},          /* Cortex-A78C */
    {ARM(0xd4c), neoverse_sources},          /* Cortex-X1C */
    {ARM(0xd4d), neoverse_sources},          /* Cortex-A715 */
    {ARM(0xd4e), neoverse_sources},          /* Cortex-X3 */
    {ARM(0xd4f), neoverse_sources},          /* Neoverse V2: Graviton 4 */
    {ARM(0xd81), neoverse_sources},          /* Cortex-A720 */
    {ARM(0xd82), neoverse_sources},          /* Cortex-X4 */
    {ARM(0xd84), neoverse_sources},          /* Neoverse V3 */
    {ARM(0xd85), neoverse_sources},          /* Cortex-X925 */
    {ARM(0xd87), neoverse_sources},          /* Cortex-A725 */
    {ARM(0xd89), neoverse_sources},          /* Cortex-A720AE */
    {MODEL(0x48, 0xd06), hisilicon_sources}, /* HIP12 */
    {MODEL(0x4e, 0x010), neoverse_sources},  /* NVIDIA Olympus */
    {MODEL(0xc0, 0xac4), ampere_sources},    /* AmpereOne AC04 */
};

/* Takes a CPU's block. The words that an old one lacks are 0. Returns how many of them it has. */
static size_t take_cpu(struct cursor *blocks, uint64_t words[SPE_CPU_WORDS])
{
    size_t count = 0;

    while (count <= SPE_CPU_PARAMETER_COUNT)
        words[count++] = cursor_u64(blocks);
    uint64_t parameter_count = words[SPE_CPU_PARAMETER_COUNT];
    struct cursor parameters = *blocks;
    cursor_take_array(blocks, parameter_count, sizeof(uint64_t));
    for (size_t i = count; i < SPE_CPU_WORDS; i++)
        words[i] = i - count < parameter_count ? cursor_u64(&parameters) : 0;
    return count + MIN(parameter_count, SPE_CPU_WORDS - count);
}

static bool is_first_layout(struct cursor words)
{
    return cursor_left(&words) == SPE_INFO_V1_WORDS * sizeof(uint64_t);
}

int spe_info_parse(struct cursor words, struct spe_info *info)
{
    uint64_t header[SPE_INFO_WORDS];
    uint64_t cpu[SPE_CPU_WORDS];

    if (is_first_layout(words)) {
        *info = (struct spe_info){.pmu_type = cursor_u64(&words)};
        return 0;
    }
    struct cursor blocks = words;
    for (size_t i = 0; i < SPE_INFO_WORDS; i++)
        header[i] = cursor_u64(&words);
    cursor_take_array(&blocks, header[SPE_INFO_HEADER_WORDS], sizeof(uint64_t));
    if (words.overrun || blocks.overrun || header[SPE_INFO_HEADER_WORDS] < SPE_INFO_WORDS)
        return failure(EBADMSG, "the AUXTRACE_INFO record of Arm SPE has a damaged header");

    *info = (struct spe_info){header[SPE_INFO_PMU_TYPE], header[SPE_INFO_CPU_COUNT], blocks};
    for (uint64_t i = 0; i < info->cpu_count; i++) {
        take_cpu(&blocks, cpu);
        if (blocks.overrun)
            return failure(EBADMSG,
                           "the AUXTRACE_INFO record of Arm SPE ends inside CPU block %" PRIu64
                           " of %" PRIu64,
                           i + 1, info->cpu_count);
    }
    return 0;
}

static void dump_word(struct text *text, const char *label, uint64_t value, bool is_hex)
{
    text_printf(text, is_hex ? "%-21s:0x%" PRIx64 "\n" : "%-21s:%" PRId64 "\n", label, value);
}

void spe_info_dump(struct text *text, struct cursor words)
{
    static const char *const first_labels[SPE_INFO_V1_WORDS] = {"  PMU Type", "  Per CPU mmaps"};
    static const char *const header_labels[SPE_INFO_WORDS] = {"  Header version", "  Header size",
                                                              "  PMU type v2", "  CPU number"};
    static const char *const cpu_labels[SPE_CPU_WORDS] = {
        "    Magic",    "    CPU #",        "    Num of params", "    MIDR",
        "    PMU Type", "    Min Interval", "    Event Filter"};
    bool is_first = is_first_layout(words);
    uint64_t cpu[SPE_CPU_WORDS];
    struct spe_info info;

    if (spe_info_parse(words, &info) < 0) {
        text_printf(text, "  %s\n", failure_message());
        return;
    }
    for (size_t i = 0; i < (is_first ? COUNT_OF(first_labels) : COUNT_OF(header_labels)); i++)
        dump_word(text, (is_first ? first_labels : header_labels)[i], cursor_u64(&words), false);
    while (info.cpu_count--)
        for (size_t i = 0, count = take_cpu(&info.cpus, cpu); i < count; i++)
            dump_word(text, cpu_labels[i], cpu[i],
                      i == SPE_CPU_MAGIC || i == SPE_CPU_MIDR || i == SPE_CPU_EVENT_FILTER);
}

static struct spe_core core_from(uint64_t midr, uint64_t event_filter)
{
    struct spe_core core = {midr, .tells_snoops = event_filter & SPE_SNOOPED};

    for (size_t i = 0; i < COUNT_OF(models); i++)
        if (models[i].model == (midr & MODEL_MASK))
            core.data_sources = models[i].sources;
    return core;
}

struct spe_core spe_core_of(const struct spe_info *info, int32_t cpu, const char *cpuid)
{
    struct cursor blocks = info->cpus;
    struct spe_core first = {0};
    uint64_t words[SPE_CPU_WORDS];

    if (!info->cpu_count)
        return core_from(strtoull(cpuid, NULL, 16), 0);
    for (uint64_t i = 0; i < info->cpu_count; i++) {
        take_cpu(&blocks, words);
        if (cpu >= 0 && words[SPE_CPU_NUMBER] == (uint64_t)cpu)
            return core_from(words[SPE_CPU_MIDR], words[SPE_CPU_EVENT_FILTER]);
        if (cpu < 0 && i == 0)
            first = core_from(words[SPE_CPU_MIDR], words[SPE_CPU_EVENT_FILTER]);
        if (cpu < 0 && words[SPE_CPU_MIDR] != first.midr)
            return (struct spe_core){0};
    }
    return first;
}

bool spe_core_is_neoverse_n1(const struct spe_core *core)
{
    return (core->midr & MODEL_MASK) == NEOVERSE_N1;
}

/* The caches that a record's events tell of, nearest first. */
static const struct {
    uint32_t access;
    uint32_t miss;
    uint64_t level;
} caches[] = {
    {SPE_L1_ACCESS, SPE_L1_MISS, LEVEL(L1, L1)},
    {SPE_RECENTLY_FETCHED, 0, LEVEL(LFB, LFB)},
    {SPE_L2_ACCESS, SPE_L2_MISS, LEVEL(L2, L2)},
    {SPE_LLC_ACCESS, SPE_LLC_MISS, LEVEL(L3, L3)},
};

/* A load has the nearest cache that it hit, and else the farthest that it missed. */
static uint64_t level_of_load(uint64_t events)
{
    uint64_t missed = LEVEL(NA, NA);

    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        if (events & caches[i].miss)
            missed = caches[i].level | PERF_MEM_S(LVL, MISS);
        else if (events & caches[i].access)
            return caches[i].level | PERF_MEM_S(LVL, HIT);
    }
    return missed;
}

/* A store has the farthest cache that it reached. */
static uint64_t level_of_store(uint64_t events)
{
    events &= ~(uint64_t)SPE_RECENTLY_FETCHED;
    for (size_t i = COUNT_OF(caches); i--;) {
        if (events & caches[i].miss)
            return caches[i].level | PERF_MEM_S(LVL, MISS);
        if (events & caches[i].access)
            return caches[i].level | PERF_MEM_S(LVL, HIT);
    }
    return LEVEL(NA, NA);
}

static uint64_t snoop_of(const struct spe_core *core, uint64_t events)
{
    if (events & SPE_SNOOPED)
        return events & SPE_WAS_MODIFIED ? SNOOP(HITM) : SNOOP(HIT);
    return core->tells_snoops ? SNOOP(NONE) : SNOOP(NA);
}

uint64_t spe_data_source(const struct spe_core *core, const struct spe_record *record)
{
    uint64_t events = spe_record_get(record, SPE_FIELD_EVENTS);
    uint16_t source = (uint16_t)spe_record_get(record, SPE_FIELD_SOURCE);
    bool is_store = spe_record_get(record, SPE_FIELD_LOAD_STORE) & SPE_IS_STORE;
    bool is_load = spe_record_has(record, SPE_FIELD_LOAD_STORE) && !is_store;
    uint64_t result = is_load    ? PERF_MEM_S(OP, LOAD)
                      : is_store ? PERF_MEM_S(OP, STORE)
                                 : PERF_MEM_S(OP, NA);

    /* The source says more than the events do. The known cores give none for a store. */
    if (core->data_sources && is_store)
        result |= LEVEL(NA, NA) | SNOOP(NA);
    else if (core->data_sources && source < SOURCE_LIMIT)
        result |= core->data_sources[source];

    if (!(result & LEVEL_BITS))
        result |= is_load ? level_of_load(events) : level_of_store(is_store ? events : 0);
    if (!(result & SNOOP_BITS))
        result |= snoop_of(core, events);
    if (events & SPE_REMOTE_ACCESS)
        result |= REMOTE;
    if (events & (SPE_TLB_ACCESS | SPE_TLB_MISS))
        result |= PERF_MEM_S(TLB, WK) |
                  (events & SPE_TLB_MISS ? PERF_MEM_S(TLB, MISS) : PERF_MEM_S(TLB, HIT));
    return result;
}

#include "session/trace/coresight/settings.h"

#include "format/auxtrace_info.h"

#include <inttypes.h>

enum {
    TRACE_ID_MASK = 0x7f,
    VIRTUAL_COUNTER = 1,
    ETMIDR_PTM = 0x300,
};

/* The labels of a block's words, with perf's spacing. */
#define BLOCK_LABELS "Magic number\t\t", "CPU\t\t\t", "NR_TRC_PARAMS\t\t"
#define ETM4_LABELS                                                                      \
    BLOCK_LABELS, "TRCCONFIGR\t\t", "TRCTRACEIDR\t\t", "TRCIDR0\t\t\t", "TRCIDR1\t\t\t", \
        "TRCIDR2\t\t\t", "TRCIDR8\t\t\t", "TRCAUTHSTATUS\t\t"

static const struct block_layout {
    uint64_t magic;
    enum etm_protocol protocol;
    size_t needed_words; /* all that version 0 has */
    size_t time_source;  /* its index, or 0 */
    const char *labels[ETE_WORDS];
} layouts[] = {
    {ETM3_MAGIC,
     ETM_PROTOCOL_ETM3,
     ETM3_WORDS,
     0,
     {BLOCK_LABELS, "ETMCR\t\t\t", "ETMTRACEIDR\t\t", "ETMCCER\t\t\t", "ETMIDR\t\t\t"}},
    {ETM4_MAGIC, ETM_PROTOCOL_ETM4, ETM4_TS_SOURCE, ETM4_TS_SOURCE, {ETM4_LABELS, "TS_SOURCE\t\t"}},
    {ETE_MAGIC,
     ETM_PROTOCOL_ETE,
     ETE_TS_SOURCE,
     ETE_TS_SOURCE,
     {ETM4_LABELS, "TRCDEVARCH              ", "TS_SOURCE               "}},
};

struct unit_block {
    const struct block_layout *layout;
    uint64_t words[ETE_WORDS]; /* 0 for those that it lacks */
    size_t count;
    struct cursor unknown; /* the words of a later perf */
};

static int take_block(struct cursor *info, uint64_t version, struct unit_block *block)
{
    *block = (struct unit_block){.count = ETM_CPU_WORDS};
    uint64_t magic = block->words[ETM_CPU_MAGIC] = cursor_u64(info);
    block->words[ETM_CPU_NUMBER] = cursor_u64(info);

    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].magic == magic)
            block->layout = &layouts[i];
    if (info->overrun)
        return failure(EBADMSG, "is missing");
    if (!block->layout)
        return failure(EBADMSG, "is of an unknown kind, %#" PRIx64, magic);

    size_t needed = block->layout->needed_words - ETM_CPU_WORDS;
    uint64_t count = block->words[ETM_CPU_PARAMETER_COUNT] = version ? cursor_u64(info) : needed;
    if (count < needed || count > cursor_left(info) / sizeof(uint64_t))
        return failure(EBADMSG, "lacks some of its registers");

    block->unknown = cursor_split(info, count * sizeof(uint64_t));
    while (cursor_left(&block->unknown) && block->count < ETE_WORDS &&
           block->layout->labels[block->count])
        block->words[block->count++] = cursor_u64(&block->unknown);
    return 0;
}

static struct etm_registers registers_of(const struct unit_block *block)
{
    const uint64_t *words = block->words;

    if (block->layout->protocol == ETM_PROTOCOL_ETM3)
        return (struct etm_registers){
            (words[ETM3_ETMIDR] & ETMIDR_PTM) == ETMIDR_PTM ? ETM_PROTOCOL_PTM : ETM_PROTOCOL_ETM3,
            (uint32_t)words[ETM3_ETMCR], (uint32_t)words[ETM3_ETMIDR],
            (uint32_t)words[ETM3_ETMCCER],
            .has_tid_in_context_id = words[ETM3_ETMCR] & ETMCR_CONTEXT_ID};
    return (struct etm_registers){block->layout->protocol,
                                  (uint32_t)words[ETM4_TRCCONFIGR],
                                  (uint32_t)words[ETM4_TRCIDR0],
                                  (uint32_t)words[ETM4_TRCIDR1],
                                  (uint32_t)words[ETM4_TRCIDR2],
                                  (uint32_t)words[ETM4_TRCIDR8],
                                  (uint32_t)words[ETE_TRCDEVARCH],
                                  words[ETM4_TRCCONFIGR] & TRCCONFIGR_CONTEXT_ID,
                                  words[ETM4_TRCCONFIGR] &
                                      (TRCCONFIGR_VMID | TRCCONFIGR_VMID_IS_CONTEXT_ID)};
}

static int add_unit(struct etm_settings *settings, const struct unit_block *block)
{
    const struct block_layout *layout = block->layout;
    bool is_v3 = layout->protocol == ETM_PROTOCOL_ETM3;
    struct etm_unit unit = {registers_of(block), (int32_t)block->words[ETM_CPU_NUMBER],
                            block->words[is_v3 ? ETM3_ETMTRACEIDR : ETM4_TRCTRACEIDR] &
                                TRACE_ID_MASK};

    settings->has_timestamps &=
        !!(unit.registers.config & (is_v3 ? ETMCR_TIMESTAMPS : TRCCONFIGR_TIMESTAMPS));
    settings->counts_kernel_time &=
        layout->time_source && block->words[layout->time_source] == VIRTUAL_COUNTER;
    return vec_push(&settings->units, unit);
}

int etm_settings_parse(struct etm_settings *settings, struct cursor info)
{
    uint64_t version = cursor_u64(&info);
    uint64_t type_and_count = cursor_u64(&info);

    settings->pmu_type = (uint32_t)(type_and_count >> 32);
    settings->has_snapshots = cursor_u64(&info);
    settings->has_timestamps = settings->counts_kernel_time = true;
    if (version > ETM_INFO_LATEST_VERSION)
        return failure(ENOTSUP,
                       "CoreSight's AUXTRACE_INFO record has version %" PRIu64
                       ", and perk knows up to %d",
                       version, ETM_INFO_LATEST_VERSION);
    for (uint32_t i = 0; i < MAX((uint32_t)type_and_count, 1); i++) {
        struct unit_block block;
        int result = take_block(&info, version, &block);
        if (result < 0)
            return failure(-result, "trace unit %u of CoreSight's AUXTRACE_INFO record %s", i,
                           failure_message());
        TRY(add_unit(settings, &block));
    }
    return 0;
}

void etm_settings_release(struct etm_settings *settings)
{
    vec_release(&settings->units);
}

struct etm_unit *etm_unit_of_cpu(const struct etm_settings *settings, int32_t cpu)
{
    vec_each(unit, &settings->units)
        if (unit->cpu == cpu)
            return unit;
    return NULL;
}

int etm_settings_add_hardware_id(struct etm_settings *settings, int32_t cpu, uint64_t word)
{
    struct etm_unit *unit = etm_unit_of_cpu(settings, cpu);
    unsigned major_version = (unsigned)(word >> 60);

    if (major_version)
        return failure(ENOTSUP, "an AUX_OUTPUT_HW_ID record has version %u, and perk knows only 0",
                       major_version);
    if (!unit)
        return 0;

    /* The ids of AUXTRACE_INFO were only a guess. */
    if (!settings->has_kernel_ids)
        vec_each(other, &settings->units)
            other->trace_id = 0;
    settings->has_kernel_ids = true;
    unit->trace_id = word & TRACE_ID_MASK;
    unit->sink = (uint32_t)(word >> 8);
    return 0;
}

const struct etm_unit *etm_unit_of_id(const struct etm_settings *settings, int32_t cpu,
                                      uint8_t trace_id)
{
    const struct etm_unit *writer = etm_unit_of_cpu(settings, cpu);

    vec_each(unit, &settings->units)
        if (unit->trace_id == trace_id &&
            (!writer || !writer->trace_id || unit->sink == writer->sink))
            return unit;
    return NULL;
}

static void dump_word(struct text *text, const char *label, uint64_t word, bool is_decimal)
{
    text_printf(text, is_decimal ? "\t%s       %" PRId64 "\n" : "\t%s       %" PRIx64 "\n", label,
                word);
}

void etm_dump_settings(struct text *text, struct cursor info)
{
    static const char *const labels[] = {"Header version\t\t", "PMU type/num cpus\t",
                                         "Snapshot\t\t"};
    uint64_t header[ETM_INFO_WORDS];
    struct unit_block block;

    for (size_t i = 0; i < ETM_INFO_WORDS; i++) {
        header[i] = cursor_u64(&info);
        dump_word(text, labels[i], header[i], false);
    }
    uint64_t version = header[ETM_INFO_VERSION];
    while (version <= ETM_INFO_LATEST_VERSION && take_block(&info, version, &block) == 0) {
        for (size_t i = 0; i < block.count; i++)
            if (version || i != ETM_CPU_PARAMETER_COUNT)
                dump_word(text, block.layout->labels[i], block.words[i],
                          i == ETM_CPU_NUMBER || (i && i == block.layout->time_source));
        for (size_t i = block.count; cursor_left(&block.unknown); i++)
            text_printf(text, "\tUnknown parameter [%zu]\t       %" PRIx64 "\n", i,
                        cursor_u64(&block.unknown));
    }
}

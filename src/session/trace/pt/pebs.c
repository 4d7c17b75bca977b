#include "format/branch_entry.h"
#include "session/trace/pt/pt_trace.h"

enum {
    ITEM_RIP = 1,
    ITEM_RAX = 2,
    FIRST_VECTOR_REGISTER = 32, /* in perf's numbers */
    ITEMS_OF_BRANCH = 3,
    MAX_BRANCHES = (PT_BLOCK_LAST_BRANCHES - PT_BLOCK_FIRST_BRANCHES + 1) * (PT_BLOCK_ITEMS / 3),
    MEM_LOADS = 0x5d0,
    MEM_STORES = 0x6d0,
};

/* By perf's number of a register, its item plus one: AX to DI, BP, SP, IP, FLAGS, and R8 to R15. */
static const uint8_t register_items[FIRST_VECTOR_REGISTER] = {
    3, 6, 4, 5, 9, 10, 8, 7, 2, 1, [16] = 11, 12, 13, 14, 15, 16, 17, 18};

#define SNOOP(result) PERF_MEM_S(SNOOP, result)
#define FORWARDED PERF_MEM_S(SNOOPX, FWD)
#define REMOTE PERF_MEM_S(REMOTE, REMOTE)
#define HIT_IN(number) (PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVLNUM, number))
#define HIT(level, number) (PERF_MEM_S(LVL, level) | HIT_IN(number))

/* What the low four bits of a data source mean, as the kernel has it for its own PEBS samples. */
static const struct {
    uint64_t gracemont;
    uint64_t crestmont; /* 0 if it is the same */
} data_sources[16] = {
    {PERF_MEM_S(LVL, MISS) | PERF_MEM_S(LVLNUM, L3) | SNOOP(NA)},
    {HIT(L1, L1) | SNOOP(NONE)},
    {HIT(LFB, LFB) | SNOOP(NONE)},
    {HIT(L2, L2) | SNOOP(NONE)},
    {HIT(L3, L3) | SNOOP(NONE)},
    {HIT(L3, L3) | SNOOP(HIT), HIT(L3, L3) | SNOOP(MISS)},
    {HIT(L3, L3) | SNOOP(HITM), HIT(L3, L3) | SNOOP(HIT)},
    {HIT(L3, L3) | SNOOP(HITM), HIT(L3, L3) | FORWARDED},
    {HIT(L3, L3) | FORWARDED, HIT(L3, L3) | SNOOP(HITM)},
    {HIT(REM_CCE1, L3) | REMOTE | SNOOP(HITM)},
    {HIT(LOC_RAM, RAM) | SNOOP(HIT), HIT(LOC_RAM, RAM) | SNOOP(NONE)},
    {HIT(REM_RAM1, L3) | REMOTE | SNOOP(HIT), HIT_IN(RAM) | REMOTE | SNOOP(NONE)},
    {HIT(LOC_RAM, RAM) | SNOOP(NONE) | SNOOP(MISS), HIT_IN(RAM) | REMOTE | FORWARDED},
    {HIT(REM_RAM1, RAM) | REMOTE | SNOOP(NONE) | SNOOP(MISS), HIT_IN(RAM) | REMOTE | SNOOP(HITM)},
    {HIT(IO, NA) | SNOOP(NONE)},
    {HIT(UNC, NA) | SNOOP(NONE)},
};

static const uint64_t UNKNOWN_SOURCE = PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | SNOOP(NA) |
                                       PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA) |
                                       PERF_MEM_S(LVLNUM, NA);

/* The processors that can put data sources into a trace. */
static const struct pebs_core {
    const char *cpuid;
    bool is_crestmont;
} cores[] = {{"GenuineIntel,6,190,"}, {"GenuineIntel,6,175,", true}, {"GenuineIntel,6,182,", true}};

void pebs_events_find(struct pebs_events *events, const struct header *header)
{
    vec_each(event, &header->events)
        if (!events->first && (*event)->attr.aux_output && (*event)->ids.count)
            events->first = *event;
    for (size_t i = 0; i < COUNT_OF(cores); i++)
        if (starts_with(header_string(header, FEATURE_CPUID), cores[i].cpuid))
            events->core = &cores[i];
}

static uint64_t counter_key(const struct aux_trace *trace, int32_t cpu, int32_t tid,
                            uint64_t counter)
{
    return counter << 32 | (uint32_t)(trace->is_per_cpu ? cpu : tid);
}

int pebs_events_add_counter(struct pebs_events *events, const struct aux_trace *trace,
                            struct timed_record timed)
{
    struct cursor body = cursor_over(timed.record->body, record_body_size(timed.record), false);
    struct sample trailer;

    TRY(sample_parse_trailer(timed.event, timed.record, &trailer));
    uint64_t key = counter_key(trace, trailer.cpu, trailer.tid, cursor_u64(&body));
    return trailer.id ? map_put(&events->ids, key, trailer.id) : 0;
}

void pebs_record_add(struct pebs_record *record, const struct flow_event *item)
{
    unsigned block = item->flags / PT_BLOCK_ITEMS;
    unsigned index = item->flags % PT_BLOCK_ITEMS;

    if (block >= PT_BLOCK_TYPES)
        return;
    record->present[block] |= 1U << index;
    record->items[block][index] = item->value;
    if (block == PT_BLOCK_REGISTERS)
        record->has_short_registers = item->length == sizeof(uint32_t);
}

static bool has_item(const struct pebs_record *record, unsigned block, unsigned index)
{
    return record->present[block] >> index & 1;
}

/* 0 if it is absent. */
static uint64_t item_of(const struct pebs_record *record, unsigned block, unsigned index)
{
    return has_item(record, block, index) ? record->items[block][index] : 0;
}

static uint64_t data_source_of(const struct pebs_record *record, const struct pebs_core *core,
                               const struct perf_event_attr *attr)
{
    uint16_t config = (uint16_t)attr->config;

    if (!core || !has_item(record, PT_BLOCK_MEMORY, PT_ITEM_DATA_SOURCE) ||
        attr->type != PERF_TYPE_RAW || (config != MEM_LOADS && config != MEM_STORES))
        return UNKNOWN_SOURCE;

    uint64_t item = item_of(record, PT_BLOCK_MEMORY, PT_ITEM_DATA_SOURCE);
    uint64_t own = core->is_crestmont ? data_sources[item & 15].crestmont : 0;
    uint64_t flags = item >> (core->is_crestmont ? 5 : 4);
    return PERF_MEM_S(OP, LOAD) | (own ?: data_sources[item & 15].gracemont) |
           (flags & 1 ? PERF_MEM_S(LOCK, LOCKED) : 0) | PERF_MEM_S(TLB, L2) |
           (flags & 2 ? PERF_MEM_S(TLB, MISS) : PERF_MEM_S(TLB, HIT) | PERF_MEM_S(TLB, L1)) |
           (flags & 4 ? PERF_MEM_S(BLK, DATA) : PERF_MEM_S(BLK, NA));
}

/* Newer processors have the load's latency in the upper half, and the instruction's below. */
static uint64_t weight_of(const struct pebs_record *record, const struct event *event)
{
    uint64_t latency = item_of(record, PT_BLOCK_MEMORY, PT_ITEM_LATENCY);

    if (!(latency >> 32))
        return latency ?: (uint32_t)item_of(record, PT_BLOCK_MEMORY, PT_ITEM_TRANSACTION);
    uint64_t of_instruction =
        event_samples(event, PERF_SAMPLE_WEIGHT_STRUCT) ? latency & 0xffff : 0;
    return (latency >> 32 & 0xffff) | of_instruction << 32;
}

/* After an XABORT, RAX has its code. */
static uint64_t transaction_of(const struct pebs_record *record)
{
    uint64_t flags = (uint8_t)(item_of(record, PT_BLOCK_MEMORY, PT_ITEM_TRANSACTION) >> 32);
    uint64_t rax = item_of(record, PT_BLOCK_REGISTERS, ITEM_RAX);

    return flags & PERF_TXN_TRANSACTION && rax & 1
               ? flags | (rax >> 24 & 0xff) << PERF_TXN_ABORT_SHIFT
               : flags;
}

static int add_registers(const struct pebs_record *record, struct feed *feed, struct sample *sample)
{
    struct sample_registers *registers = &sample->interrupt_registers;
    uint64_t wanted = sample->event->attr.sample_regs_intr;
    uint64_t *values =
        TRY_MEMORY(feed_allocate(feed, (size_t)__builtin_popcountll(wanted) * sizeof(*values)));

    registers->values = values;
    for (; wanted; wanted &= wanted - 1) {
        unsigned number = (unsigned)__builtin_ctzll(wanted);
        bool is_vector = number >= FIRST_VECTOR_REGISTER;
        unsigned block = is_vector ? PT_BLOCK_VECTOR_REGISTERS : PT_BLOCK_REGISTERS;
        int index = is_vector ? (int)number - FIRST_VECTOR_REGISTER : register_items[number] - 1;

        if (index < 0 || !has_item(record, block, (unsigned)index))
            continue;
        registers->abi =
            record->has_short_registers ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
        registers->mask |= UINT64_C(1) << number;
        *values++ = record->items[block][index];
    }
    return 0;
}

static uint64_t flags_of_branch(uint64_t info)
{
    return (info >> 63 ? ENTRY_MISPREDICTED : ENTRY_PREDICTED) |
           (info >> 62 & 1 ? ENTRY_IN_TX : 0U) | (info >> 61 & 1 ? ENTRY_ABORT : 0U) |
           (info & 0xffff) << 4;
}

/* Without any of its own, it keeps those from the trace. */
static int add_branches(const struct pebs_record *record, struct feed *feed, struct sample *sample)
{
    struct sample_branch *branches =
        TRY_MEMORY(feed_allocate(feed, MAX_BRANCHES * sizeof(*branches)));
    uint32_t count = 0;

    for (unsigned block = PT_BLOCK_FIRST_BRANCHES; block <= PT_BLOCK_LAST_BRANCHES; block++) {
        const uint64_t *items = record->items[block];
        for (uint32_t left = record->present[block]; left; left >>= 3, items += ITEMS_OF_BRANCH)
            if ((left & 7) == 7)
                branches[count++] =
                    (struct sample_branch){items[0], items[1], flags_of_branch(items[2])};
    }
    if (count) {
        sample->branches = branches;
        sample->branch_count = count;
    }
    return 0;
}

static int feed_sample(const struct pebs_record *record, struct pt_trace *pt,
                       const struct flow_place *place, uint64_t ip, uint64_t id)
{
    struct feed *feed = pt->aux->feed;
    const struct event *event = header_event_by_id(feed->header, id);
    uint64_t tsc = item_of(record, PT_BLOCK_BASIC, PT_ITEM_TIMESTAMP);
    struct flow_sample brief = flow_sampler_at(
        &pt->sampler, place, ip, item_of(record, PT_BLOCK_MEMORY, PT_ITEM_DATA_ADDRESS), 0, 0);
    struct sample sample;

    if (!event || flow_sampler_skips(&pt->sampler))
        return 0;
    brief.misc |= PERF_RECORD_MISC_EXACT_IP;
    brief.period = event->attr.freq ? 0 : event->attr.sample_period;
    if (tsc)
        brief.time = tsc_to_ns(&pt->conversion, tsc);
    TRY(flow_sampler_expand(&pt->sampler, place, event, &brief, &sample));
    sample.id = sample.stream_id = id;
    if (event_samples(event, PERF_SAMPLE_WEIGHT_TYPE))
        sample.weight = weight_of(record, event);
    if (event_samples(event, PERF_SAMPLE_DATA_SRC))
        sample.data_source = data_source_of(record, pt->pebs.core, &event->attr);
    if (event_samples(event, PERF_SAMPLE_TRANSACTION))
        sample.transaction = transaction_of(record);
    if (event_samples(event, PERF_SAMPLE_REGS_INTR))
        TRY(add_registers(record, feed, &sample));
    if (event_samples(event, PERF_SAMPLE_BRANCH_STACK))
        TRY(add_branches(record, feed, &sample));
    return feed_synthesized_sample(feed, &sample, place->thread);
}

int pebs_record_feed(struct pebs_record *record, struct pt_trace *pt,
                     const struct flow_place *place, uint64_t ip)
{
    uint64_t counters = item_of(record, PT_BLOCK_BASIC, PT_ITEM_COUNTERS);
    bool has_owner = false;

    if (!pt->pebs.first)
        return 0;
    ip = item_of(record, PT_BLOCK_BASIC, PT_ITEM_IP)
             ?: item_of(record, PT_BLOCK_REGISTERS, ITEM_RIP)
                    ?: ip;
    for (; counters; counters &= counters - 1) {
        uint64_t id =
            map_get(&pt->pebs.ids, counter_key(pt->aux, place->cpu, place->thread->label->tid,
                                               (uint64_t)__builtin_ctzll(counters)));
        if (id)
            TRY(feed_sample(record, pt, place, ip, id));
        has_owner |= id != 0;
    }
    if (!has_owner)
        TRY(feed_sample(record, pt, place, ip, pt->pebs.first->ids.items[0]));
    memset(record->present, 0, sizeof(record->present));
    return 0;
}

/* What a record means in perf's terms. */
#include "format/branch_entry.h"
#include "session/trace/spe/spe_trace.h"

enum {
    ENTRY_CYCLES_SHIFT = 4,
    ENTRY_TYPE_SHIFT = 20,
};

static unsigned kind_if(uint64_t condition, enum spe_kind kind)
{
    return (unsigned)(condition != 0) << kind;
}

static struct sample_simd simd_of(const struct spe_record *record, uint64_t events)
{
    bool is_access = spe_record_has(record, SPE_FIELD_LOAD_STORE);
    enum spe_field field = is_access ? SPE_FIELD_LOAD_STORE : SPE_FIELD_OTHER_OPERATION;
    uint8_t payload = (uint8_t)spe_record_get(record, field);
    uint8_t predicate = events & SPE_PARTIAL_PREDICATE ? SIMD_PREDICATE_PARTIAL
                        : events & SPE_EMPTY_PREDICATE ? SIMD_PREDICATE_EMPTY
                                                       : SIMD_PREDICATE_UNKNOWN;

    if (LIKELY(payload <= 1)) /* a scalar operation, load or store */
        return (struct sample_simd){SIMD_NONE, predicate};
    switch (spe_subclass_of(is_access ? SPE_CLASS_LOAD_STORE : SPE_CLASS_OTHER, payload)) {
    case SPE_SVE_OPERATION:
    case SPE_SVE_ACCESS:
        return (struct sample_simd){SIMD_SVE, payload & SPE_SVE_PREDICATED
                                                  ? predicate ?: SIMD_PREDICATE_FULL
                                                  : SIMD_PREDICATE_DISABLED};
    case SPE_SME_OPERATION:
        return (struct sample_simd){SIMD_SME, predicate};
    case SPE_SIMD_ACCESS:
        return (struct sample_simd){SIMD_ASE, predicate};
    case SPE_SCALAR_OR_ASE:
        return (struct sample_simd){payload & SPE_OTHER_ASE ? SIMD_ASE : SIMD_NONE, predicate};
    default:
        return (struct sample_simd){SIMD_NONE, predicate};
    }
}

/* Like perf, this takes any indirect branch that is no call for a return. */
static uint32_t flags_of_branch(uint64_t payload, uint64_t events)
{
    uint64_t link = payload & SPE_BRANCH_LINK_MASK;
    bool is_call = link == SPE_BRANCH_CALL;
    bool is_return = !is_call && (link == SPE_BRANCH_RETURN || payload & SPE_BRANCH_INDIRECT);

    return BRANCH_TAKEN | (is_call ? BRANCH_CALL : 0) | (is_return ? BRANCH_RETURN : 0) |
           (payload & SPE_BRANCH_CONDITIONAL ? BRANCH_CONDITIONAL : 0) |
           (events & SPE_IN_TRANSACTION ? BRANCH_IN_TX : 0) |
           (events & SPE_MISPREDICTED ? BRANCH_MISPREDICTED : 0) |
           (events & SPE_NOT_TAKEN ? BRANCH_NOT_TAKEN : 0);
}

/* The kernel writes the tid to the register of the level that it runs at, and enables only that. */
static int32_t tid_of(const struct spe_record *record)
{
    if (spe_record_has(record, SPE_FIELD_EL2_CONTEXT))
        return (int32_t)record->fields[SPE_FIELD_EL2_CONTEXT];
    if (spe_record_has(record, SPE_FIELD_EL1_CONTEXT))
        return (int32_t)record->fields[SPE_FIELD_EL1_CONTEXT];
    return -1;
}

void spe_operation_from(const struct spe_record *record, const struct spe_core *core,
                        const struct counter_clock *clock, struct spe_operation *operation)
{
    uint64_t events = spe_record_get(record, SPE_FIELD_EVENTS);
    uint64_t ip = spe_code_address(record->fields[SPE_FIELD_IP]);
    uint64_t branch = spe_record_get(record, SPE_FIELD_BRANCH);
    struct sample_simd simd = simd_of(record, events);
    bool is_branch = spe_record_has(record, SPE_FIELD_BRANCH);
    bool is_memory = spe_record_has(record, SPE_FIELD_LOAD_STORE) || simd.set;
    bool has_time = clock && spe_record_has(record, SPE_FIELD_TIMESTAMP);

    *operation = (struct spe_operation){
        .sample =
            {
                .ip = ip,
                .addr = spe_data_address(spe_record_get(record, SPE_FIELD_DATA_ADDRESS)),
                .time =
                    has_time ? counter_clock_time(clock, record->fields[SPE_FIELD_TIMESTAMP]) : 0,
                .physical_addr =
                    spe_record_get(record, SPE_FIELD_PHYSICAL_ADDRESS) & SPE_ADDRESS_MASK,
                .data_source = is_memory ? spe_data_source(core, record) : 0,
                .flags = is_branch ? flags_of_branch(branch, events) : 0,
                .weight = (uint16_t)spe_record_get(record, SPE_FIELD_LATENCY),
                .misc = ip >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                .simd = simd,
            },
        .target = spe_code_address(spe_record_get(record, SPE_FIELD_TARGET)),
        .previous_target = spe_code_address(spe_record_get(record, SPE_FIELD_PREVIOUS_TARGET)),
        .tid = tid_of(record),
        .kinds = (uint16_t)(kind_if(events & SPE_L1_MISS, SPE_KIND_L1_MISS) |
                            kind_if(events & SPE_L1_ACCESS, SPE_KIND_L1_ACCESS) |
                            kind_if(events & SPE_LLC_MISS, SPE_KIND_LLC_MISS) |
                            kind_if(events & SPE_LLC_ACCESS, SPE_KIND_LLC_ACCESS) |
                            kind_if(events & SPE_TLB_MISS, SPE_KIND_TLB_MISS) |
                            kind_if(events & SPE_TLB_ACCESS, SPE_KIND_TLB_ACCESS) |
                            kind_if(events & SPE_REMOTE_ACCESS, SPE_KIND_REMOTE_ACCESS) |
                            kind_if(is_branch, SPE_KIND_BRANCH) |
                            kind_if(is_memory, SPE_KIND_MEMORY) | 1 << SPE_KIND_INSTRUCTION),
        .is_plain_branch = (branch & SPE_BRANCH_LINK_MASK) == SPE_BRANCH_PLAIN,
    };
}

static uint64_t type_of_branch(const struct spe_operation *operation)
{
    uint32_t flags = operation->sample.flags;
    bool is_conditional = flags & BRANCH_CONDITIONAL;

    if (flags & BRANCH_CALL)
        return is_conditional ? PERF_BR_COND_CALL : PERF_BR_CALL;
    if (flags & BRANCH_RETURN)
        return is_conditional ? PERF_BR_COND_RET : PERF_BR_RET;
    if (is_conditional)
        return PERF_BR_COND;
    return operation->is_plain_branch ? PERF_BR_UNCOND : PERF_BR_UNKNOWN;
}

uint32_t spe_operation_branches(const struct spe_operation *operation,
                                struct sample_branch branches[2])
{
    const struct operation_sample *sample = &operation->sample;
    uint32_t count = 0;

    if (sample->flags) {
        uint64_t flags = type_of_branch(operation) << ENTRY_TYPE_SHIFT | (uint64_t)sample->weight
                                                                             << ENTRY_CYCLES_SHIFT;

        flags |= sample->flags & BRANCH_MISPREDICTED ? ENTRY_MISPREDICTED : ENTRY_PREDICTED;
        flags |= sample->flags & BRANCH_IN_TX ? ENTRY_IN_TX : 0;
        flags |= sample->flags & BRANCH_NOT_TAKEN ? ENTRY_NOT_TAKEN : 0;
        branches[count++] = (struct sample_branch){sample->ip, operation->target, flags};
    }
    if (operation->previous_target)
        branches[count++] = (struct sample_branch){.to = operation->previous_target};
    return count;
}

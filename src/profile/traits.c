#include "profile/traits.h"

#include "machine/resolver.h"

enum {
    OUTCOME_BITS = 4
};

/* A branch does not say whose address it holds. As in perf, one that is nobody's is marked [H]. */
static int resolve_branch_end(const struct delivery *delivery, uint64_t address,
                              struct frame *frame)
{
    bool is_high = address >> 63;
    const unsigned modes[] = {is_high ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                              is_high ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_KERNEL,
                              PERF_RECORD_MISC_HYPERVISOR};

    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        TRY(resolve_frame(delivery, modes[i], address, false, frame));
        if (!location_is_unmapped(frame->location))
            break;
    }
    return 0;
}

int subject_of_branch(const struct delivery *delivery, uint32_t index, struct subject *subject)
{
    subject->delivery = delivery;
    subject->branch = &delivery->sample.branches[index];
    TRY(resolve_branch_end(delivery, subject->branch->from, &subject->from));
    return resolve_branch_end(delivery, subject->branch->to, &subject->to);
}

static uint16_t branch_cycles(const struct sample_branch *branch)
{
    return (uint16_t)(branch->flags >> OUTCOME_BITS);
}

static uint64_t branch_trait(const struct subject *subject, enum trait trait)
{
    switch (trait) {
    case TRAIT_WEIGHT:
        return MAX(branch_cycles(subject->branch), 1);
    case TRAIT_FROM:
        return subject->from.location_id;
    case TRAIT_FROM_ADDRESS:
        return subject->from.address;
    case TRAIT_TO:
        return subject->to.location_id;
    case TRAIT_TO_ADDRESS:
        return subject->to.address;
    case TRAIT_BRANCH_OUTCOME:
        return subject->branch->flags & ((1U << OUTCOME_BITS) - 1);
    default:
        return branch_cycles(subject->branch);
    }
}

static uint64_t sample_trait(const struct sample *sample, enum trait trait, uint64_t time_quantum)
{
    uint64_t weights = event_samples(sample->event, PERF_SAMPLE_WEIGHT_STRUCT) ? sample->weight : 0;

    switch (trait) {
    case TRAIT_TIME:
        return sample->time == UINT64_MAX ? 0 : sample->time - sample->time % time_quantum;
    case TRAIT_WEIGHT:
        return sample_weight(sample);
    case TRAIT_INSTRUCTION_LATENCY:
        return (uint16_t)(weights >> 32);
    case TRAIT_PIPELINE_CYCLES:
        return weights >> 48;
    case TRAIT_TRANSACTION:
        return sample->transaction;
    case TRAIT_CGROUP:
        return sample->cgroup;
    case TRAIT_CODE_ADDRESS:
        return sample->ip;
    case TRAIT_CODE_PAGE_SIZE:
        return sample->code_page_size;
    case TRAIT_DATA_ADDRESS:
        return sample->addr;
    case TRAIT_DATA_SOURCE:
        return sample->data_source;
    case TRAIT_DATA_PAGE_SIZE:
        return sample->data_page_size;
    default:
        return sample->physical_addr;
    }
}

int trait_read(const struct subject *subject, enum trait trait, uint64_t time_quantum,
               uint64_t *value)
{
    const struct sample *sample = &subject->delivery->sample;

    if (trait == TRAIT_DATA) {
        struct frame data;
        TRY(resolve_frame(subject->delivery, sample_cpumode(sample), sample->addr, false, &data));
        *value = data.location_id;
    } else if (subject->branch && trait & (TRAITS_OF_BRANCHES | TRAIT_WEIGHT)) {
        *value = branch_trait(subject, trait);
    } else {
        *value = sample_trait(sample, trait, time_quantum);
    }
    return 0;
}

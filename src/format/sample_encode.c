#include "format/sample_encode.h"

#include "format/encode.h"

static void add_if(struct text *out, uint64_t is_wanted, uint64_t value)
{
    if (is_wanted)
        encode_u64(out, value);
}

/* An array that the sample lacks is written as zeros. */
static void add_array(struct text *out, const void *bytes, size_t size, size_t room)
{
    size_t known = bytes ? size : 0;

    text_add_bytes(out, bytes, known);
    text_add_repeated(out, 0, room - known);
}

static void add_words(struct text *out, const void *words, size_t count)
{
    add_array(out, words, count * sizeof(uint64_t), count * sizeof(uint64_t));
}

static void add_fixed_fields(struct text *out, uint64_t type, const struct sample *sample)
{
    add_if(out, type & PERF_SAMPLE_IDENTIFIER, sample->id);
    add_if(out, type & PERF_SAMPLE_IP, sample->ip);
    if (type & PERF_SAMPLE_TID) {
        encode_u32(out, sample->pid);
        encode_u32(out, sample->tid);
    }
    add_if(out, type & PERF_SAMPLE_TIME, sample->time);
    add_if(out, type & PERF_SAMPLE_ADDR, sample->addr);
    add_if(out, type & PERF_SAMPLE_ID, sample->id);
    add_if(out, type & PERF_SAMPLE_STREAM_ID, sample->stream_id);
    if (type & PERF_SAMPLE_CPU) {
        encode_u32(out, sample->cpu);
        encode_u32(out, 0);
    }
    add_if(out, type & PERF_SAMPLE_PERIOD, sample->period);
}

static void add_times(struct text *out, uint64_t format, const struct sample_counts *counts)
{
    add_if(out, format & PERF_FORMAT_TOTAL_TIME_ENABLED, counts->time_enabled);
    add_if(out, format & PERF_FORMAT_TOTAL_TIME_RUNNING, counts->time_running);
}

static void add_counts(struct text *out, uint64_t format, const struct sample_counts *counts)
{
    static const uint64_t no_counter[1];
    bool is_group = format & PERF_FORMAT_GROUP;

    if (is_group) {
        encode_u64(out, counts->count);
        add_times(out, format, counts);
    }
    for (size_t i = 0; i < (is_group ? counts->count : 1); i++) {
        const unaligned_u64 *words =
            counts->count ? counts->values + i * counts->stride : no_counter;
        encode_u64(out, words[0]);
        if (!is_group)
            add_times(out, format, counts);
        add_if(out, format & PERF_FORMAT_ID, counts->id_index ? words[counts->id_index] : 0);
        add_if(out, format & READ_FORMAT_LOST, counts->lost_index ? words[counts->lost_index] : 0);
    }
}

static void add_raw(struct text *out, const struct sample *sample)
{
    size_t room =
        align_up(sizeof(uint32_t) + sample->raw_size, sizeof(uint64_t)) - sizeof(uint32_t);

    encode_u32(out, room);
    add_array(out, sample->raw, sample->raw_size, room);
}

static void add_branches(struct text *out, uint64_t branch_type, const struct sample *sample)
{
    encode_u64(out, sample->branch_count);
    add_if(out, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX, sample->branch_hw_index);
    text_add_bytes(out, sample->branches, sample->branch_count * sizeof(*sample->branches));
    if (branch_type & BRANCH_SAMPLE_COUNTERS)
        add_words(out, sample->branch_counters, sample->branch_count);
}

static void add_registers(struct text *out, uint64_t mask, const struct sample_registers *registers)
{
    encode_u64(out, registers->abi);
    for (; registers->abi && mask; mask &= mask - 1) {
        uint64_t bit = mask & -mask;
        int index = __builtin_popcountll(registers->mask & (bit - 1));
        encode_u64(out, registers->mask & bit ? registers->values[index] : 0);
    }
}

static void add_sized(struct text *out, const void *bytes, size_t size)
{
    size_t room = align_up(size, sizeof(uint64_t));

    encode_u64(out, room);
    add_array(out, bytes, size, room);
}

static void add_varying_fields(struct text *out, const struct perf_event_attr *attr,
                               const struct sample *sample)
{
    uint64_t type = attr->sample_type;

    if (type & PERF_SAMPLE_READ)
        add_counts(out, attr->read_format, &sample->counts);
    if (type & PERF_SAMPLE_CALLCHAIN) {
        encode_u64(out, sample->callchain_count);
        add_words(out, sample->callchain, sample->callchain_count);
    }
    if (type & PERF_SAMPLE_RAW)
        add_raw(out, sample);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        add_branches(out, attr->branch_sample_type, sample);
    if (type & PERF_SAMPLE_REGS_USER)
        add_registers(out, attr->sample_regs_user, &sample->user_registers);
    if (type & PERF_SAMPLE_STACK_USER) {
        add_sized(out, sample->stack, sample->stack_size);
        add_if(out, sample->stack_size, sample->stack_size);
    }
    add_if(out, type & PERF_SAMPLE_WEIGHT_TYPE, sample->weight);
    add_if(out, type & PERF_SAMPLE_DATA_SRC, sample->data_source);
    add_if(out, type & PERF_SAMPLE_TRANSACTION, sample->transaction);
    if (type & PERF_SAMPLE_REGS_INTR)
        add_registers(out, attr->sample_regs_intr, &sample->interrupt_registers);
    add_if(out, type & PERF_SAMPLE_PHYS_ADDR, sample->physical_addr);
    add_if(out, type & PERF_SAMPLE_CGROUP, sample->cgroup);
    add_if(out, type & PERF_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size);
    add_if(out, type & PERF_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size);
    if (type & PERF_SAMPLE_AUX)
        add_sized(out, sample->aux, sample->aux_size);
}

int sample_encode(struct text *out, const struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    size_t start = begin_record(out, PERF_RECORD_SAMPLE, sample->misc);

    add_fixed_fields(out, attr->sample_type, sample);
    add_varying_fields(out, attr, sample);
    TRY(text_status(out));

    size_t size = out->size - start;
    if (size > RECORD_MAX_SIZE) {
        out->size = start;
        return failure(E2BIG, "a sample would take %zu bytes, and a record holds at most %d", size,
                       RECORD_MAX_SIZE);
    }
    end_record(out, start);
    return 0;
}

#include "format/sample_api.h"

#include "base/sized.h"
#include "format/counts.h"

static struct perk_registers export_registers(const struct sample_registers *registers)
{
    return (struct perk_registers){registers->abi, registers->mask,
                                   (const void *)registers->values};
}

static uint64_t recorded_fields(const struct sample *sample)
{
    const struct perf_event_attr *attr = &sample->event->attr;
    if (!sample->record || sample->record->type == PERF_RECORD_SAMPLE)
        return attr->sample_type;
    return attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
}

static const void *start_of_counts(const struct sample *sample)
{
    uint64_t format = sample->event->attr.read_format;
    const unaligned_u64 *values = sample->counts.values;
    return values && format & PERF_FORMAT_GROUP ? values - counts_header_words(format) : values;
}

int sample_export(const struct sample *sample, struct perk_sample *to)
{
    const struct perk_sample exported = {
        .event = sample->event->index,
        .fields = recorded_fields(sample),
        .ip = sample->ip,
        .time = sample->time,
        .period = sample->period,
        .addr = sample->addr,
        .id = sample->id,
        .stream_id = sample->stream_id,
        .pid = sample->pid,
        .tid = sample->tid,
        .cpu = sample->cpu,
        .misc = sample->misc,
        .callchain = (const void *)sample->callchain,
        .callchain_count = sample->callchain_count,
        .raw = sample->raw,
        .raw_size = sample->raw_size,
        .branches = (const void *)sample->branches,
        .branch_count = sample->branch_count,
        .branch_counters = (const void *)sample->branch_counters,
        .branch_hw_index = sample->branch_hw_index,
        .user_registers = export_registers(&sample->user_registers),
        .interrupt_registers = export_registers(&sample->interrupt_registers),
        .stack = sample->stack,
        .stack_size = sample->stack_size,
        .aux = sample->aux,
        .aux_size = sample->aux_size,
        .counts = start_of_counts(sample),
        .counts_format = sample->event->attr.read_format,
        .weight = sample->weight,
        .data_source = sample->data_source,
        .transaction = sample->transaction,
        .physical_addr = sample->physical_addr,
        .cgroup = sample->cgroup,
        .data_page_size = sample->data_page_size,
        .code_page_size = sample->code_page_size,
    };
    return sized_export(to, &exported);
}

int perk_sample_count(const struct perk_sample *sample, size_t index, struct perk_count *count)
{
    if (!sample->counts ||
        index >= (sample->counts_format & PERF_FORMAT_GROUP ? load_u64(sample->counts) : 1))
        return failure(ENOENT, "the sample has no count %zu", index);
    counts_decode(sample->counts, sample->counts_format, index, count);
    return 0;
}

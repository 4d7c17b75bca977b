#include "format/sample_api.h"

#include "base/sized.h"
#include "format/counts.h"
#include "format/header_api.h"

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

/* An initializer would zero it first, which takes as long as all the rest of a callback. */
void sample_export_whole(const struct sample *sample, struct perk_sample *to)
{
    const struct sample_registers *user = &sample->user_registers;
    const struct sample_registers *interrupt = &sample->interrupt_registers;

    to->size = sizeof(*to);
    to->event = sample->event->index;
    to->fields = recorded_fields(sample);
    to->ip = sample->ip;
    to->time = sample->time;
    to->period = sample->period;
    to->addr = sample->addr;
    to->id = sample->id;
    to->stream_id = sample->stream_id;
    to->pid = sample->pid;
    to->tid = sample->tid;
    to->cpu = sample->cpu;
    to->misc = sample->misc;
    to->callchain = (const void *)sample->callchain;
    to->callchain_count = sample->callchain_count;
    to->raw = sample->raw;
    to->raw_size = sample->raw_size;
    to->branches = (const void *)sample->branches;
    to->branch_count = sample->branch_count;
    to->branch_counters = (const void *)sample->branch_counters;
    to->branch_hw_index = sample->branch_hw_index;
    to->user_registers = (struct perk_registers){user->abi, user->mask, (const void *)user->values};
    to->interrupt_registers =
        (struct perk_registers){interrupt->abi, interrupt->mask, (const void *)interrupt->values};
    to->stack = sample->stack;
    to->stack_size = sample->stack_size;
    to->aux = sample->aux;
    to->aux_size = sample->aux_size;
    to->counts = start_of_counts(sample);
    to->counts_format = sample->event->attr.read_format;
    to->weight = sample->weight;
    to->data_source = sample->data_source;
    to->transaction = sample->transaction;
    to->physical_addr = sample->physical_addr;
    to->cgroup = sample->cgroup;
    to->data_page_size = sample->data_page_size;
    to->code_page_size = sample->code_page_size;
}

int sample_export(const struct sample *sample, struct perk_sample *to)
{
    struct perk_sample exported;

    sample_export_whole(sample, &exported);
    return sized_export(to, &exported);
}

static int check_array(const char *name, const void *items, size_t count)
{
    if (count && !items)
        return failure(EINVAL, "a sample's %s has a size but is NULL", name);
    return count > RECORD_MAX_SIZE
               ? failure(E2BIG, "a sample's %s is larger than a record can be", name)
               : 0;
}

static int check_arrays(const struct perk_sample *sample)
{
    const struct perk_registers *user = &sample->user_registers;
    const struct perk_registers *interrupt = &sample->interrupt_registers;

    TRY(check_array("callchain", sample->callchain, sample->callchain_count));
    TRY(check_array("raw data", sample->raw, sample->raw_size));
    TRY(check_array("branch stack", sample->branches, sample->branch_count));
    TRY(check_array("stack", sample->stack, sample->stack_size));
    TRY(check_array("AUX data", sample->aux, sample->aux_size));
    TRY(check_array("set of registers", user->values, user->mask != 0));
    return check_array("set of registers", interrupt->values, interrupt->mask != 0);
}

static void import_counts(const void *words, uint64_t format, struct sample_counts *counts)
{
    size_t members = format & PERF_FORMAT_GROUP ? load_u64(words) : 1;
    struct cursor cursor = cursor_over(words, counts_size(format, members), false);
    sample_parse_counts(&cursor, format, counts);
}

int sample_import(const struct header *header, const struct perk_sample *from,
                  struct sample *sample)
{
    struct perk_sample given;
    const struct event *event;

    TRY(sized_import(&given, from));
    TRY(header_find_event(header, given.event, &event));
    TRY(check_arrays(&given));

    const struct perk_registers *user = &given.user_registers;
    const struct perk_registers *interrupt = &given.interrupt_registers;
    bool keeps_id = !event->ids.count || header_event_by_id(header, given.id) == event;
    *sample = (struct sample){
        .event = event,
        .ip = given.ip,
        .time = given.time,
        .period = given.period,
        .addr = given.addr,
        .id = keeps_id ? given.id : event->ids.items[0],
        .stream_id = given.stream_id,
        .pid = given.pid,
        .tid = given.tid,
        .cpu = given.cpu,
        .misc = (uint16_t)given.misc,
        .callchain = (const void *)given.callchain,
        .callchain_count = (uint32_t)given.callchain_count,
        .raw = given.raw,
        .raw_size = (uint32_t)given.raw_size,
        .branches = (const void *)given.branches,
        .branch_count = (uint32_t)given.branch_count,
        .branch_counters = (const void *)given.branch_counters,
        .branch_hw_index = given.branch_hw_index,
        .user_registers = {user->abi, user->mask, (const void *)user->values},
        .interrupt_registers = {interrupt->abi, interrupt->mask, (const void *)interrupt->values},
        .stack = given.stack,
        .stack_size = (uint32_t)given.stack_size,
        .aux = given.aux,
        .aux_size = (uint32_t)given.aux_size,
        .weight = given.weight,
        .data_source = given.data_source,
        .transaction = given.transaction,
        .physical_addr = given.physical_addr,
        .cgroup = given.cgroup,
        .data_page_size = given.data_page_size,
        .code_page_size = given.code_page_size,
    };
    if (given.counts)
        import_counts(given.counts, given.counts_format, &sample->counts);
    return 0;
}

int perk_sample_get_count(const struct perk_sample *sample, size_t index, struct perk_count *count)
{
    if (!sized_has(sample, counts_format))
        return failure(EINVAL, "the size member of a sample must be set to its sizeof");
    if (!sample->counts ||
        index >= (sample->counts_format & PERF_FORMAT_GROUP ? load_u64(sample->counts) : 1))
        return failure(ENOENT, "the sample has no count %zu", index);
    counts_decode(sample->counts, sample->counts_format, index, count);
    return 0;
}

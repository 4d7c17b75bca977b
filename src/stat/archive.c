#include "stat/archive.h"

#include "base/clock.h"
#include "format/attr_size.h"
#include "format/encode.h"
#include "record/describe/describe.h"

static struct text *start_record(struct archive *archive, uint32_t type)
{
    archive->record.size = 0;
    begin_record(&archive->record, type, 0);
    return &archive->record;
}

static int write_record(struct archive *archive)
{
    struct text *record = &archive->record;

    text_add_repeated(record, 0, align_up(record->size, sizeof(uint64_t)) - record->size);
    TRY(text_status(record));
    if (record->size > RECORD_MAX_SIZE)
        return failure(E2BIG, "perf.data has no room for so many threads or CPUs; name fewer");
    end_record(record, 0);
    return writer_add(&archive->writer, record->bytes, record->size);
}

/* Ids only tie records to events, so one for each event is enough. */
static uint64_t id_of(const struct counts *counts, const struct stat_event *event)
{
    return (uint64_t)(event - counts->events.items) + 1;
}

static int describe_event(struct archive *archive, const struct stat_event *event, uint64_t id)
{
    struct header *header = &archive->header;
    struct perf_event_attr attr = event->spec->attr;
    struct event *stored;

    /* perf cannot read a tracepoint without its format, and needs only its name here. */
    if (event->spec->tool || attr.type == PERF_TYPE_TRACEPOINT)
        attr = (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    /* In a stream, `perf script` knows counts by their having no sample type. */
    attr.sample_type = archive->output.is_stream ? 0 : PERF_SAMPLE_IDENTIFIER;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.size = attr_smallest_size(&attr);
    TRY(header_add_event(header, &attr, attr.size, &stored));
    TRY(event_set_name(stored, event->spec->name));
    return header_add_id(header, stored, id);
}

static int add_update(struct archive *archive, enum event_update kind, uint64_t id,
                      const void *value, size_t size)
{
    struct text *out = start_record(archive, RECORD_EVENT_UPDATE);
    encode_u64(out, kind);
    encode_u64(out, id);
    text_add_bytes(out, value, size);
    return write_record(archive);
}

static int add_updates(struct archive *archive, const struct event_spec *spec, uint64_t id)
{
    const char *unit = display_unit(spec);
    double scale = display_scale(spec);

    if (*unit)
        TRY(add_update(archive, EVENT_UPDATE_UNIT, id, unit, strlen(unit) + 1));
    if (scale != 1)
        TRY(add_update(archive, EVENT_UPDATE_SCALE, id, &scale, sizeof(scale)));
    return add_update(archive, EVENT_UPDATE_NAME, id, spec->name, strlen(spec->name) + 1);
}

static int add_metric(struct archive *archive, const struct metric *metric)
{
    const struct metrics *metrics = &archive->options->metrics;
    struct text *out = start_record(archive, RECORD_EVENT_UPDATE);

    encode_u64(out, EVENT_UPDATE_METRIC);
    encode_u64(out, metric->host + UINT64_C(1));
    metric_encode(metrics, metric, out);
    if (out->size + sizeof(uint64_t) > RECORD_MAX_SIZE)
        return failure(E2BIG, "perf.data has no room for the formula of %s",
                       metrics->definitions.items[metric->definition].name);
    return write_record(archive);
}

static void encode_thread(struct text *out, const struct target_thread *thread)
{
    encode_u64(out, (uint64_t)(int64_t)thread->tid);
    text_add_bytes(out, thread->name, sizeof(thread->name));
}

static int add_thread_map(struct archive *archive, const struct target *target, pid_t command)
{
    struct text *out = start_record(archive, RECORD_THREAD_MAP);

    encode_u64(out, MAX(target->threads.count, 1));
    vec_each(thread, &target->threads)
        encode_thread(out, thread);
    if (!target->threads.count)
        encode_thread(out,
                      &(struct target_thread){.tid = target->cpus.numbers.count ? -1 : command});
    return write_record(archive);
}

static void encode_u16(struct text *out, uint16_t value)
{
    text_add_bytes(out, &value, sizeof(value));
}

static int add_cpu_map(struct archive *archive, const struct cpu_list *cpus)
{
    struct text *out = start_record(archive, RECORD_CPU_MAP);

    encode_u16(out, CPU_MAP_LIST);
    encode_u16(out, (uint16_t)MAX(cpus->numbers.count, 1));
    vec_each(cpu, &cpus->numbers)
        encode_u16(out, (uint16_t)*cpu);
    if (!cpus->numbers.count)
        encode_u16(out, UINT16_MAX);
    return write_record(archive);
}

static int add_config(struct archive *archive)
{
    const struct stat_options *options = archive->options;
    const uint64_t terms[][2] = {
        {CONFIG_SPLIT, stored_split(options->style.split)},
        {CONFIG_INTERVAL_MS, options->interval / NS_PER_MS},
        {CONFIG_SCALES, !options->style.no_scale},
    };
    struct text *out = start_record(archive, RECORD_STAT_CONFIG);

    encode_u64(out, COUNT_OF(terms));
    text_add_bytes(out, terms, sizeof(terms));
    return write_record(archive);
}

int archive_begin(struct archive *archive, const struct counts *counts, pid_t command)
{
    const struct stat_options *options = archive->options;
    const struct output *output = &archive->output;
    const struct writer_options writing = {
        output->fd, output->is_stdout ? "standard output" : options->recording, output->is_stream,
        .notifier = options->notifier};

    vec_each(event, &counts->events)
        TRY(describe_event(archive, event, id_of(counts, event)));
    TRY(describe_recording(&archive->header, options->command_line));
    TRY(header_set_feature(&archive->header, FEATURE_STAT, "", 0));
    TRY(writer_begin(&archive->writer, &writing, &archive->header));
    vec_each(event, &counts->events)
        TRY(add_updates(archive, event->spec, id_of(counts, event)));
    vec_each(metric, &options->metrics.instances)
        TRY(add_metric(archive, metric));
    TRY(add_thread_map(archive, &counts->target, command));
    TRY(add_cpu_map(archive, &counts->target.cpus));
    return add_config(archive);
}

static int add_count(struct archive *archive, uint64_t id, const struct reading *reading)
{
    struct text *out = start_record(archive, RECORD_STAT);
    encode_u64(out, id);
    encode_u32(out, (uint32_t)reading->cpu);
    encode_u32(out, (uint32_t)MAX(reading->thread, 0));
    text_add_bytes(out, &reading->total, sizeof(reading->total));
    return write_record(archive);
}

/* Beside events of tasks, those of whole CPUs have no place in the CPU map but its one entry. */
static struct reading fold_cpus(const struct stat_event *event)
{
    struct reading folded = {.cpu = -1};

    vec_each(reading, &event->readings) {
        folded.total.value += reading->total.value;
        folded.total.enabled += reading->total.enabled;
        folded.total.running += reading->total.running;
    }
    return folded;
}

static int add_counts(struct archive *archive, const struct counts *counts,
                      const struct stat_event *event)
{
    if (event->spec->is_uncore && event->readings.count && !counts->target.cpus.numbers.count) {
        struct reading folded = fold_cpus(event);
        return add_count(archive, id_of(counts, event), &folded);
    }
    vec_each(reading, &event->readings) {
        struct reading stored = *reading;
        if (stat_event_is_blind(event) && !stored.total.value)
            stored.total = (struct count){0};
        TRY(add_count(archive, id_of(counts, event), &stored));
    }
    return 0;
}

int archive_add_round(struct archive *archive, const struct counts *counts, uint64_t elapsed)
{
    vec_each(event, &counts->events)
        TRY(add_counts(archive, counts, event));

    struct text *out = start_record(archive, RECORD_STAT_ROUND);
    encode_u64(out, archive->options->interval ? ROUND_INTERVAL : ROUND_FINAL);
    encode_u64(out, elapsed);
    TRY(write_record(archive));
    TRY(writer_flush(&archive->writer));

    /* From the first round on, the file is worth more than the one it replaces. */
    if (!archive->rounds++)
        TRY(output_install(&archive->output));
    return 0;
}

/* Saved counts have no other use for a record of an exec. */
static int add_dropped_program(struct archive *archive, const struct dropped_program *program)
{
    archive->record.size = 0;
    begin_record(&archive->record, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
    encode_u64(&archive->record, 0); /* pid and tid */
    text_add_bytes(&archive->record, program->comm, sizeof(program->comm));
    return write_record(archive);
}

int archive_finish(struct archive *archive, const struct dropped_tally *dropped)
{
    for (size_t i = 0; i < COUNT_OF(dropped->named) && dropped->named[i].runs; i++)
        TRY(add_dropped_program(archive, &dropped->named[i]));
    return writer_finish(&archive->writer);
}

void archive_release(struct archive *archive)
{
    text_release(&archive->record);
    writer_release(&archive->writer);
    header_release(&archive->header);
    output_release(&archive->output);
}

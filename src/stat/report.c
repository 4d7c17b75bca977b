/* Reads back what `stat record` wrote, be it perk's or perf's. */
#include "format/hybrid.h"
#include "format/reader.h"
#include "format/side_band.h"
#include "stat/archive.h"
#include "stat/printer.h"

#include <inttypes.h>

/* A printing has a cell for each event in each place, also where the file has no count. */
#define MAX_CELLS (UINT64_C(1) << 24)

enum cpu_naming {
    CPUS_UNDECIDED,
    CPUS_BY_NUMBER,
    CPUS_BY_INDEX, /* into the CPU map, as before perf 5.17 */
};

struct stat_replay {
    struct reader *reader;
    const struct stat_options *options;
    struct stat_style style;
    struct metrics metrics;
    struct event_specs specs;
    struct counts counts;
    struct printer printer;
    struct text subject;

    struct map readings; /* from an event and a place to an index in its readings, plus 1 */
    enum cpu_naming cpu_naming;
    bool is_split_chosen;
    bool lists_counters; /* as `script` does, and then `style` is not used */
    int highest_cpu;
    uint64_t rounds;
    uint64_t elapsed;
    struct dropped_tally dropped;
};

static bool has_other_kind(const struct header *header, const char *core)
{
    vec_each(event, &header->events) {
        if ((*event)->core && strcmp((*event)->core, core) != 0)
            return true;
    }
    return false;
}

static int adopt_events(struct stat_replay *replay)
{
    struct header *header = &replay->reader->header;

    TRY(header_join_cores(header));
    vec_each(event, &header->events) {
        struct event_spec *spec;
        TRY(event_specs_add(&replay->specs, (*event)->name, &spec));
        spec->attr = (*event)->attr;
        spec->position = (uint32_t)(*event)->index;
        if (strchr(spec->name, '/') && strstr(spec->name, "percore") &&
            !strstr(spec->name, "percore=0"))
            spec->terms.per_core = EVENT_ON; /* only its name tells */
        if ((*event)->core && has_other_kind(header, (*event)->core)) {
            spec->core_type =
                attr_is_generic(&spec->attr) ? spec->attr.config >> 32 : spec->attr.type;
            TRY(event_spec_set(&spec->pmu, (*event)->core));
        }
    }
    return counts_add_events(&replay->counts, &replay->specs);
}

static struct stat_event *find_event(const struct stat_replay *replay, uint64_t id)
{
    const struct event *event = header_event_by_id(&replay->reader->header, id);
    return event && event->index < replay->counts.events.count
               ? &replay->counts.events.items[event->index]
               : NULL;
}

static int take_update(struct stat_replay *replay, struct cursor *body)
{
    uint64_t kind = cursor_u64(body);
    struct stat_event *event = find_event(replay, cursor_u64(body));

    if (event && kind == EVENT_UPDATE_UNIT)
        return event_spec_set(&event->spec->unit, cursor_string(body));
    if (event && kind == EVENT_UPDATE_NAME)
        return event_spec_set(&event->spec->name, cursor_string(body));
    if (event && kind == EVENT_UPDATE_SCALE) {
        body->swap = replay->reader->header.swapped;
        uint64_t bits = cursor_u64(body);
        memcpy(&event->spec->scale, &bits, sizeof(bits));
    }
    if (event && kind == EVENT_UPDATE_METRIC && !replay->rounds &&
        !metrics_are_requested(&replay->options->metric_options)) {
        struct cursor metric = *body;

        metric.swap = replay->reader->header.swapped;
        return metric_decode(&replay->metrics, &replay->counts,
                             (size_t)(event - replay->counts.events.items), &metric);
    }
    return 0;
}

static int take_threads(struct stat_replay *replay, struct cursor *body)
{
    struct target *target = &replay->counts.target;

    if (target->threads.count)
        return 0;
    for (uint64_t left = cursor_u64(body); left && !body->overrun; left--) {
        struct target_thread thread = {.tid = (pid_t)cursor_u64(body)};
        const char *name = cursor_take(body, sizeof(thread.name));
        if (name)
            memcpy(thread.name, name, sizeof(thread.name) - 1);
        if (thread.tid >= 0)
            TRY(vec_push(&target->threads, thread));
    }
    return 0;
}

static int take_cpu_mask(struct cpu_list *cpus, struct cursor *body)
{
    unsigned words = cursor_u16(body);
    unsigned word_bits = cursor_u16(body) == sizeof(uint64_t) ? 64 : 32;

    if (word_bits == 64)
        cursor_u32(body); /* padding */
    for (unsigned first = 0; first < MIN(words * word_bits, CPU_LIMIT); first += word_bits)
        for (uint64_t mask = word_bits == 64 ? cursor_u64(body) : cursor_u32(body); mask;
             mask &= mask - 1)
            TRY(vec_push(&cpus->numbers, (int)first + __builtin_ctzll(mask)));
    return 0;
}

/* Leaves out the entry for "any CPU". */
static int take_cpus(struct stat_replay *replay, struct cursor *body)
{
    struct cpu_list *cpus = &replay->counts.target.cpus;

    if (cpus->numbers.count)
        return 0;
    body->swap = replay->reader->header.swapped;
    switch (cursor_u16(body)) {
    case CPU_MAP_LIST:
        for (unsigned left = cursor_u16(body); left; left--) {
            uint16_t cpu = cursor_u16(body);
            if (cpu != UINT16_MAX)
                TRY(vec_push(&cpus->numbers, cpu));
        }
        return 0;
    case CPU_MAP_MASK:
        return take_cpu_mask(cpus, body);
    case CPU_MAP_RANGE:
        cursor_u16(body);
        int first = cursor_u16(body);
        for (int cpu = first, last = cursor_u16(body); cpu <= last && cpu != UINT16_MAX; cpu++)
            TRY(vec_push(&cpus->numbers, cpu));
        return 0;
    default:
        return failure(EBADMSG, "the list of CPUs is damaged");
    }
}

static void take_config(struct stat_replay *replay, struct cursor *body)
{
    uint64_t stored = stored_split(SPLIT_NONE);
    bool is_renumbered = false;

    for (uint64_t left = cursor_u64(body); left && !body->overrun; left--) {
        uint64_t tag = cursor_u64(body);
        uint64_t value = cursor_u64(body);
        if (tag == CONFIG_SPLIT)
            stored = value;
        else if (tag == CONFIG_SCALES)
            replay->style.no_scale |= !value;
        is_renumbered |= tag == CONFIG_CACHE_LEVEL;
    }
    if (replay->is_split_chosen || (is_renumbered && stored > stored_split(SPLIT_DIE)))
        return;
    for (enum split split = SPLIT_NONE; split <= SPLIT_THREAD; split++)
        if (stored_split(split) == stored)
            replay->style.split = split;
}

/* The first count is of the first CPU, which tells a number from an index. */
static int cpu_number(struct stat_replay *replay, int stored)
{
    const struct cpu_list *cpus = &replay->counts.target.cpus;

    if (!cpus->numbers.count)
        return -1;
    if (!replay->cpu_naming)
        replay->cpu_naming = stored < *cpus->numbers.items ? CPUS_BY_INDEX : CPUS_BY_NUMBER;
    return replay->cpu_naming == CPUS_BY_INDEX && (size_t)stored < cpus->numbers.count
               ? cpus->numbers.items[stored]
               : stored;
}

static int take_count(struct stat_replay *replay, struct cursor *body)
{
    struct stat_event *event = find_event(replay, cursor_u64(body));
    int cpu = cpu_number(replay, (int)cursor_u32(body));
    uint32_t thread = cursor_u32(body);
    size_t thread_count = replay->counts.target.threads.count;

    if (!event || cpu < -1 || cpu >= CPU_LIMIT || thread >= MAX(thread_count, 1))
        return failure(EBADMSG, "a count is damaged");

    uint64_t key =
        (uint64_t)(event - replay->counts.events.items) << 40 | (uint64_t)(cpu + 1) << 20 | thread;
    if (!map_get(&replay->readings, key)) {
        TRY(vec_push(&event->readings, (struct reading){cpu, thread_count ? (int)thread : -1, -1}));
        TRY(map_put(&replay->readings, key, event->readings.count));
        replay->highest_cpu = MAX(replay->highest_cpu, cpu);
    }
    struct count *total = &event->readings.items[map_get(&replay->readings, key) - 1].total;
    total->value = cursor_u64(body);
    total->enabled = cursor_u64(body);
    total->running = cursor_u64(body);
    return 0;
}

static void describe_subject(struct text *out, const struct reader *reader)
{
    struct cursor words = header_feature(&reader->header, FEATURE_CMDLINE);

    text_add(out, reader->is_pipe_format ? "'pipe" : "'");
    for (uint32_t left = cursor_u32(&words); left && !words.overrun && !reader->is_pipe_format;)
        text_printf(out, --left ? "%s " : "%s", feature_string(&words));
    text_add_char(out, '\'');
}

static int check_split(struct stat_replay *replay)
{
    const struct target *target = &replay->counts.target;
    enum split split = replay->style.split;
    size_t places =
        (size_t)replay->highest_cpu + 1 + target->cpus.numbers.count + target->threads.count;

    if (split != SPLIT_NONE && places * replay->counts.events.count > MAX_CELLS)
        return failure(E2BIG,
                       "its events times its CPUs and threads are more than the %" PRIu64
                       " that can be shown apart",
                       MAX_CELLS);
    if (split == SPLIT_THREAD && !target->threads.count)
        return failure(EINVAL, "it has no counts by thread; record with --per-thread");
    if (split != SPLIT_NONE && split != SPLIT_THREAD && !target->cpus.numbers.count)
        return failure(EINVAL, "it has no counts by CPU; record with -a or -C");
    if (counts_need_topology(&replay->counts, split) && !replay->printer.totals.positions.count)
        return totals_read_topology(&replay->printer.totals, &replay->reader->header);
    return 0;
}

/* What each counter has counted so far, as in perf. */
static int list_round(struct stat_replay *replay, uint64_t time)
{
    const struct target *target = &replay->counts.target;
    AUTO_TEXT struct text lines = {0};

    if (replay->rounds == 1)
        text_printf(&lines, "%3s %8s %15s %15s %15s %15s %s\n", "CPU", "THREAD", "VAL", "ENA",
                    "RUN", "TIME", "EVENT");
    vec_each(event, &replay->counts.events) {
        vec_each(reading, &event->readings) {
            text_printf(&lines, "%3d %8d %15" PRIu64 " %15" PRIu64 " %15" PRIu64 " %15" PRIu64 " ",
                        reading->cpu,
                        reading->thread < 0 ? -1 : target->threads.items[reading->thread].tid,
                        reading->total.value, reading->total.enabled, reading->total.running, time);
            text_add_name(&lines, event->spec->name);
            text_add_char(&lines, '\n');
        }
    }
    return sink_flush(replay->printer.sink, &lines);
}

/* A recording has only the name of a time. */
static void recognize_tools(struct event_specs *specs)
{
    vec_each(spec, &specs->list) {
        struct event_spec found = {0};

        if (generic_event_find(spec->name, &found))
            spec->tool = found.tool;
    }
}

static int find_metrics(struct stat_replay *replay)
{
    const struct stat_options *options = replay->options;
    const struct cpu_list *cpus = &replay->counts.target.cpus;
    struct metric_machine machine = {&replay->reader->header, &replay->specs, .is_recorded = true,
                                     .counts_cpus = cpus->numbers.count, .cpus = cpus};
    bool lacks_columns = replay->style.metric_only && !replay->metrics.instances.count;

    if (metrics_are_requested(&options->metric_options) || lacks_columns) {
        TRY(metrics_select(&replay->metrics, &options->metric_options, &machine,
                           options->notifier));
        TRY(metrics_bind(&replay->metrics, &replay->counts, replay->style.hybrid_merge));
    }
    if (replay->metrics.instances.count)
        recognize_tools(&replay->specs);
    return 0;
}

static int take_round(struct stat_replay *replay, struct cursor *body)
{
    uint64_t kind = cursor_u64(body);
    uint64_t time = cursor_u64(body);

    if (body->overrun)
        return 0;
    replay->rounds++;
    if (replay->lists_counters)
        return list_round(replay, time);
    TRY(check_split(replay));
    if (replay->rounds == 1)
        TRY(find_metrics(replay));
    replay->elapsed = time;
    if (kind == ROUND_INTERVAL)
        return printer_print_interval(&replay->printer, &replay->counts, time);
    TRY(printer_add_run(&replay->printer, &replay->counts, time));
    return printer_print_runs(&replay->printer, &replay->counts);
}

static int take_dropped_program(struct stat_replay *replay, const struct record *record)
{
    struct comm_record comm;

    TRY(comm_record_parse(record, &comm));
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC && !comm.pid)
        dropped_tally_add(&replay->dropped, comm.comm, 1);
    return 0;
}

static int take_record(struct stat_replay *replay, const struct record *record, struct cursor *body)
{
    switch (record->type) {
    case PERF_RECORD_COMM:
        return take_dropped_program(replay, record);
    case RECORD_EVENT_UPDATE:
        return take_update(replay, body);
    case RECORD_THREAD_MAP:
        return take_threads(replay, body);
    case RECORD_CPU_MAP:
        return take_cpus(replay, body);
    case RECORD_STAT_CONFIG:
        take_config(replay, body);
        return 0;
    case RECORD_STAT:
        return take_count(replay, body);
    case RECORD_STAT_ROUND:
        return take_round(replay, body);
    default:
        return 0;
    }
}

static int replay_records(struct stat_replay *replay)
{
    struct reader *reader = replay->reader;
    const struct record *record;
    int result;

    describe_subject(&replay->subject, reader);
    replay->printer.sheet.subject = text_string(&replay->subject);
    TRY(text_status(&replay->subject));
    TRY(adopt_events(replay));

    while ((result = reader_next(reader, &record)) > 0) {
        struct cursor body = cursor_over(record->body, record_body_size(record), false);
        result = take_record(replay, record, &body);
        if (body.overrun)
            result = failure(EBADMSG, "a %s record is cut short", record_type_name(record->type));
        if (result < 0)
            return failure_context(result, "%s", reader->name);
        chunks_free(&reader->spent_chunks);
    }
    TRY(result);
    if (!replay->rounds)
        return failure(ENODATA,
                       "%s holds no counts; 'perk stat record' writes them, and "
                       "'perk report' shows samples",
                       reader->name);
    if (replay->lists_counters)
        return 0;
    TRY(printer_end_run(&replay->printer, &replay->counts, replay->elapsed));
    return printer_conclude(&replay->printer, &replay->counts, "-- COMMAND");
}

static void stat_replay_release(struct stat_replay *replay)
{
    map_release(&replay->readings);
    text_release(&replay->subject);
    printer_release(&replay->printer);
    counts_release(&replay->counts);
    metrics_release(&replay->metrics);
    event_specs_release(&replay->specs);
}

static int replay_all(struct stat_replay *replay, bool is_strict)
{
    const struct notifier *notifier = replay->options->notifier;

    replay->printer.sink = replay->options->sink;
    replay->printer.metrics = &replay->metrics;
    replay->printer.sheet.style = &replay->style;
    TRY(replay_records(replay));
    TRY(dropped_tally_note(&replay->dropped, "the counts are", notifier));
    if (is_strict)
        return reader_check_complete(replay->reader);
    if (reader_check_complete(replay->reader) < 0)
        notify(notifier, "%s", failure_message());
    return 0;
}

int stat_report(const char *path, bool is_strict, const struct stat_options *options)
{
    AUTO(reader) struct reader *reader = NULL;
    TRY(reader_open(path, &reader));

    CLEANUP(stat_replay_release)
    struct stat_replay replay = {
        .reader = reader,
        .options = options,
        .style = options->style,
        .is_split_chosen = options->style.split != SPLIT_NONE,
    };
    return replay_all(&replay, is_strict);
}

/* A stream has no feature that says so, but no event of it takes samples. */
bool stat_is_recorded_in(const struct reader *reader)
{
    bool only_counts = reader->is_pipe_format && reader->header.events.count;

    vec_each(event, &reader->header.events)
        only_counts &= !(*event)->attr.sample_period &&
                       !event_samples(*event, ~(uint64_t)PERF_SAMPLE_IDENTIFIER);
    return only_counts || header_has_feature(&reader->header, FEATURE_STAT);
}

int stat_list_counters(struct reader *reader, bool is_strict, const struct sink *sink,
                       const struct notifier *notifier)
{
    const struct stat_options options = {.sink = sink, .notifier = notifier};
    CLEANUP(stat_replay_release)
    struct stat_replay replay = {reader, &options, .lists_counters = true};

    return replay_all(&replay, is_strict);
}

#include "recording.h"

#include <err.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/utsname.h>

enum {
    PID = 4242,
    PMU_TYPE = 8,
    TRACE_ID = 1,
    SIDE_BAND_ID = 2,

    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    AUXTRACE_RECORD_SIZE = 48,
    /* release, arch, CPUs, event names, AUXTRACE index */
    FEATURES = 1 << 4 | 1 << 6 | 1 << 7 | 1 << 12 | 1 << 18,
    FEATURE_COUNT = 5,

    CONFIG_PT = 1 << 0,
    CONFIG_CYC = 1 << 1,
    CONFIG_MTC = 1 << 9,
    CONFIG_TSC = 1 << 10,
    CONFIG_NORETCOMP = 1 << 11,
    CONFIG_BRANCH = 1 << 13,
    CONFIG_MTC_PERIOD_SHIFT = 14,

    ATTR_SIZE = PERF_ATTR_SIZE_VER5,
    IDS_AT = 104,
    ATTRS_AT = IDS_AT + 2 * 8,
    DATA_AT = ATTRS_AT + 2 * (ATTR_SIZE + 16),
};

#define add_words(text, ...) \
    text_add_bytes(text, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t pair(uint32_t first, uint32_t second)
{
    return first | (uint64_t)second << 32;
}

static uint64_t nanoseconds(const struct recording *recording)
{
    return recording->tsc / 2;
}

static void add_padded(struct text *text, const char *string)
{
    text_add(text, string);
    text_add_repeated(text, 0, 8 - strlen(string) % 8);
}

static void add_feature_string(struct text *text, const char *string)
{
    text_add_bytes(text, &(uint32_t){(strlen(string) + 8) / 8 * 8}, sizeof(uint32_t));
    add_padded(text, string);
}

static void add_attr(struct text *text, const struct trace_options *options, uint64_t id)
{
    struct perf_event_attr attr = {
        .size = ATTR_SIZE,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER |
                       (options->timed ? PERF_SAMPLE_TIME : 0) |
                       (options->per_cpu ? PERF_SAMPLE_CPU : 0),
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
    };

    if (id == TRACE_ID) {
        attr.type = PMU_TYPE;
        attr.config = CONFIG_PT | CONFIG_BRANCH | (options->cycles ? CONFIG_CYC : 0) |
                      (options->full_returns ? CONFIG_NORETCOMP : 0);
        if (options->timed)
            attr.config |= CONFIG_TSC | CONFIG_MTC | MTC_PERIOD << CONFIG_MTC_PERIOD_SHIFT;
    } else {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_DUMMY;
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
        attr.context_switch = options->per_cpu;
    }
    text_add_bytes(text, &attr, ATTR_SIZE);
}

/* Releases the text. */
static void write_text(struct recording *recording, struct text *text)
{
    if (text->failed || (text->size && fwrite(text->bytes, text->size, 1, recording->file) != 1))
        err(1, "cannot write the recording");
    text_release(text);
}

static void write_record(struct recording *recording, uint32_t type, uint16_t misc,
                         struct text *body)
{
    struct perf_event_header header = {type, misc, (uint16_t)(sizeof(header) + body->size)};

    fwrite(&header, sizeof(header), 1, recording->file);
    write_text(recording, body);
}

static void write_side_band(struct recording *recording, uint32_t type, uint16_t misc,
                            struct text *body)
{
    add_words(body, pair(PID, PID));
    if (recording->options->timed)
        add_words(body, nanoseconds(recording));
    if (recording->options->per_cpu)
        add_words(body, recording->cpu);
    add_words(body, type == PERF_RECORD_AUX || type == PERF_RECORD_ITRACE_START ? TRACE_ID
                                                                                : SIDE_BAND_ID);
    write_record(recording, type, misc, body);
}

static void write_auxtrace_info(struct recording *recording)
{
    const uint64_t intel_pt = 1, switch_records = 2;
    bool per_cpu = recording->options->per_cpu;
    struct text body = {0};

    add_words(&body, intel_pt, PMU_TYPE);
    add_words(&body, 31, 1 << 30, 0, true); /* a tick is 2^30 / 2^31 ns, counted from 0 */
    add_words(&body, CONFIG_TSC, CONFIG_NORETCOMP, per_cpu ? switch_records : 0, false, per_cpu);
    add_words(&body, CONFIG_MTC, 15 << CONFIG_MTC_PERIOD_SHIFT, TSC_TICKS_PER_CTC, 1);
    add_words(&body, CONFIG_CYC, NOMINAL_RATIO, 0);
    write_record(recording, RECORD_AUXTRACE_INFO, 0, &body);
}

void recording_start(struct recording *recording, const char *path, const char *command)
{
    struct text body = {0};

    recording->file = fopen(path, "w");
    if (!recording->file || fseek(recording->file, DATA_AT, SEEK_SET) != 0)
        err(1, "%s", path);
    write_auxtrace_info(recording);
    add_words(&body, pair(PID, PID));
    add_padded(&body, command);
    write_side_band(recording, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, &body);
}

void recording_add_mapping(struct recording *recording, const struct flow_event *mapping)
{
    struct text body = {0};

    add_words(&body, pair(PID, PID), mapping->from, mapping->to - mapping->from,
              mapping->file_offset, 0, 0, 0, pair(PROT_READ | PROT_EXEC, MAP_PRIVATE));
    add_padded(&body, (const char *)(mapping + 1));
    write_side_band(recording, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, &body);
}

void recording_add_trace_start(struct recording *recording)
{
    struct text body = {0};

    add_words(&body, pair(PID, PID));
    write_side_band(recording, PERF_RECORD_ITRACE_START, 0, &body);
}

void recording_add_switch(struct recording *recording, bool out)
{
    write_side_band(recording, PERF_RECORD_SWITCH, out ? PERF_RECORD_MISC_SWITCH_OUT : 0,
                    &(struct text){0});
}

void recording_add_exit(struct recording *recording)
{
    struct text body = {0};

    add_words(&body, pair(PID, 1), pair(PID, 1), nanoseconds(recording));
    write_side_band(recording, PERF_RECORD_EXIT, 0, &body);
}

void recording_add_trace(struct recording *recording, uint32_t cpu, struct tracer *tracer)
{
    size_t size = tracer->bytes.size;
    struct text body = {0};

    add_words(&body, tracer->offset, size, 0);
    write_side_band(recording, PERF_RECORD_AUX, 0, &body);

    text_add_repeated(&tracer->bytes, 0, -size % 8);
    add_words(&recording->index, (uint64_t)ftell(recording->file), AUXTRACE_RECORD_SIZE);
    add_words(&body, tracer->bytes.size, tracer->offset, recording->tsc, pair(cpu, PID),
              recording->options->per_cpu ? cpu : UINT32_MAX);
    write_record(recording, RECORD_AUXTRACE, 0, &body);
    write_text(recording, &tracer->bytes);
    tracer->offset += size;
}

void recording_end_round(struct recording *recording)
{
    write_record(recording, RECORD_FINISHED_ROUND, 0, &(struct text){0});
}

static void write_features(struct recording *recording, uint32_t cpu_count)
{
    struct text sections[FEATURE_COUNT] = {0};
    struct text table = {0};
    uint64_t at = (uint64_t)ftell(recording->file) + FEATURE_COUNT * 16;
    struct utsname machine;

    uname(&machine);
    add_feature_string(&sections[0], machine.release); /* which vouches for the vdso's code */
    add_feature_string(&sections[1], "x86_64");
    add_words(&sections[2], pair(cpu_count, cpu_count));
    add_words(&sections[3], pair(2, ATTR_SIZE));
    for (uint64_t id = TRACE_ID; id <= SIDE_BAND_ID; id++) {
        add_attr(&sections[3], recording->options, id);
        text_add_bytes(&sections[3], &(uint32_t){1}, sizeof(uint32_t));
        add_feature_string(&sections[3], id == TRACE_ID ? "intel_pt//u" : "dummy:u");
        add_words(&sections[3], id);
    }
    add_words(&sections[4], recording->index.size / 16);
    text_add_bytes(&sections[4], recording->index.bytes, recording->index.size);

    for (int i = 0; i < FEATURE_COUNT; i++) {
        add_words(&table, at, sections[i].size);
        at += sections[i].size;
    }
    write_text(recording, &table);
    for (int i = 0; i < FEATURE_COUNT; i++)
        write_text(recording, &sections[i]);
}

void recording_finish(struct recording *recording, uint32_t cpu_count)
{
    uint64_t data_size = (uint64_t)ftell(recording->file) - DATA_AT;
    struct text header = {0};

    write_features(recording, cpu_count);
    text_release(&recording->index);

    text_add(&header, "PERFILE2");
    add_words(&header, IDS_AT, ATTR_SIZE + 16, ATTRS_AT, DATA_AT - ATTRS_AT, DATA_AT, data_size);
    add_words(&header, 0, 0, FEATURES, 0, 0, 0, TRACE_ID, SIDE_BAND_ID);
    for (uint64_t id = TRACE_ID; id <= SIDE_BAND_ID; id++) {
        add_attr(&header, recording->options, id);
        add_words(&header, IDS_AT + 8 * (id - TRACE_ID), 8);
    }
    fseek(recording->file, 0, SEEK_SET);
    write_text(recording, &header);
    if (ferror(recording->file) || fclose(recording->file) != 0)
        err(1, "cannot write the recording");
}

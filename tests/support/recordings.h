/* Recordings made through the public writer, in a folder that goes when the tests end. */
#pragma once

#include "support/check.h"

#include <perk/perk.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char scratch_folder[256];
static char scratch_path[300];

__attribute__((constructor)) static void make_scratch(void)
{
    snprintf(scratch_folder, sizeof(scratch_folder), "%s/perk-XXXXXX",
             getenv("TMPDIR") ?: P_tmpdir);
    if (!mkdtemp(scratch_folder))
        abort();
    snprintf(scratch_path, sizeof(scratch_path), "%s/perf.data", scratch_folder);
}

__attribute__((destructor)) static void remove_scratch(void)
{
    unlink(scratch_path);
    rmdir(scratch_folder);
}

static const struct perf_event_attr clock_attr = {
    .size = sizeof(clock_attr),
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_CPU_CLOCK,
    .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                   PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
    .sample_id_all = 1,
};

/* Its one event is called "clock". */
static inline struct perk_writer *start_recording(void)
{
    struct perk_writer *writer;

    assert_ok(perk_writer_open(scratch_path, NULL, &writer));
    assert_ok(perk_writer_add_event(writer, &clock_attr, "clock", NULL, 0));
    return writer;
}

static inline void finish_recording(struct perk_writer *writer)
{
    assert_ok(perk_writer_finish(writer));
    perk_writer_free(writer);
}

static inline struct perk_sample sample_at(uint64_t time)
{
    return (struct perk_sample){.size = sizeof(struct perk_sample),
                                .ip = 0x1000 + time,
                                .time = time,
                                .period = 1,
                                .pid = 7,
                                .tid = 7,
                                .misc = PERF_RECORD_MISC_USER};
}

static inline void write_sample_at(struct perk_writer *writer, uint64_t time)
{
    struct perk_sample sample = sample_at(time);
    assert_ok(perk_writer_add_sample(writer, &sample));
}

struct trace_record {
    struct perf_event_header header;
    uint64_t size;
    uint64_t rest[4];
};

static inline struct trace_record trace_record(uint64_t size)
{
    return (struct trace_record){{PERK_RECORD_AUXTRACE, 0, sizeof(struct trace_record)}, size};
}

/* The perf.data around a trace of one thread. It shares no code with the writer under test. */
#pragma once

#include "tracer.h"

#include <stdio.h>

struct recording {
    const struct trace_options *options;
    FILE *file;
    struct text index; /* the offset and size of each AUXTRACE record */
    uint64_t tsc;      /* when and where the next record happens */
    uint32_t cpu;
};

void recording_start(struct recording *recording, const char *path, const char *command);
void recording_add_mapping(struct recording *recording, const struct flow_event *mapping);
void recording_add_trace_start(struct recording *recording);
void recording_add_switch(struct recording *recording, bool out);
void recording_add_exit(struct recording *recording);

/* Moves what the tracer of `cpu` holds to the file. */
void recording_add_trace(struct recording *recording, uint32_t cpu, struct tracer *tracer);

void recording_end_round(struct recording *recording);
void recording_finish(struct recording *recording, uint32_t cpu_count);

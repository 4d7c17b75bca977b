/* What the header of a recording says: its events, the host, and the build-ids. */
#pragma once

#include "base/intern.h"
#include "format/header.h"
#include "kernel/counters.h"

/* The events as they were opened, with their ids, groups and tracepoint formats. */
MUST_CHECK int describe_events(struct header *header, const struct event_specs *specs,
                               const struct counters *counters);

/* Once the events are final: their descriptions, the host, and any `command_line`. */
MUST_CHECK int describe_recording(struct header *header, char *const *command_line);

/* Leaves out the features that this machine has no facts for. */
MUST_CHECK int host_describe(struct header *header);

/* Stores nothing if no event is a tracepoint. */
MUST_CHECK int tracing_data_store(const struct event_specs *specs, struct header *header);

struct build_ids {
    struct intern_table files; /* the owner releases it */
    uint64_t start_time;       /* by CLOCK_REALTIME */
    bool has_news;             /* since they were stored, and few enough to write at every flush */
};

void build_ids_init(struct build_ids *ids, uint64_t start_time);

/* Takes note of the file in a PERF_RECORD_MMAP2. */
MUST_CHECK int build_ids_note_mapping(struct build_ids *ids, const struct record *record);

/* Reads the ids and sets FEATURE_BUILD_ID. A file that may not be the one that ran is left out. */
MUST_CHECK int build_ids_store(struct build_ids *ids, struct header *header);

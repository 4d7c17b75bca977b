/* Writes recordings in the formats of other tools. */
#pragma once

#include "session/session.h"

struct export_job {
    size_t recording_count;
    /* Called once for each recording, in order, after the session before has been freed. */
    int (*open)(void *context, size_t index, struct session **session);
    void *context;
    struct sink sink;
    const struct notifier *notifier;
};

struct export_format {
    const char *name;
    const char *summary;
    /* Returns 1, or 0 if there was no sample to write. The output is valid either way. */
    int (*write)(const struct export_job *job);
    bool is_binary;
    bool takes_one_recording;
    struct itrace_options itrace; /* unless the user chooses; zeroed for that of `report` */
};

extern const struct export_format folded_format, pprof_format, firefox_format, perfetto_format,
    jsonl_format;

/* Ends with NULL. */
extern const struct export_format *const export_formats[];

/* `name` may be NULL. The failure message lists the formats. */
MUST_CHECK int export_find_format(const char *name, const struct export_format **format);

/* When a recording was made. */
struct span {
    uint64_t first;        /* the time of its first sample, or 0 if the header does not say */
    uint64_t duration;     /* likewise */
    uint64_t to_wall_time; /* makes a sample's time one since 1970; 0 if unknown */
};

struct span session_span(const struct session *session);

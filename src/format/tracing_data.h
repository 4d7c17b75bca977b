/* FEATURE_TRACING_DATA: the formats of a recording's tracepoints, as tracefs gave them. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "format/header.h"

struct tracepoint_format {
    uint64_t id; /* the config of its events */
    const char *system;
    const char *name; /* this and the text have no NUL */
    size_t name_size;
    const char *text;
    size_t size;
};

/* It points into the bytes that it was parsed from. */
struct tracing_data {
    VEC(struct tracepoint_format) formats; /* by rising id */
    struct cursor kernel_strings;          /* lines of `0xADDRESS : "TEXT"` */
    bool swapped;                          /* also true of the samples' raw data */
    uint8_t long_size;                     /* the kernel's: 4 or 8 */
};

/* Of damaged data, it yields the formats that are whole. It is to be released even if it fails. */
MUST_CHECK int tracing_data_parse(const void *bytes, size_t size, struct tracing_data *data);
void tracing_data_release(struct tracing_data *data);

/* NULL if the event is no tracepoint, or its format is missing. */
const struct tracepoint_format *tracing_data_find(const struct tracing_data *data,
                                                  const struct event *event);

/* Maps the address of each string that the kernel listed to a copy in the arena. */
MUST_CHECK int tracing_data_index_strings(const struct tracing_data *data, struct arena *arena,
                                          struct map *strings);

/* Names the tracepoints that nothing else has named, as in old files and pipes. */
MUST_CHECK int header_name_tracepoints(struct header *header);

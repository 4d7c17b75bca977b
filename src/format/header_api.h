/* What the public reader, writer and session share. A perk_header is a header. */
#pragma once

#include "base/text.h"
#include "format/header.h"
#include "format/sample.h"

#include <perk/header.h>

static inline const struct perk_header *header_export(const struct header *header)
{
    return (const void *)header;
}

static inline const struct header *header_import(const struct perk_header *header)
{
    return (const void *)header;
}

MUST_CHECK int header_find_event(const struct header *header, size_t index,
                                 const struct event **event);

/* Checks a caller's attr. */
MUST_CHECK int attr_check(const struct perf_event_attr *attr);

/* `name` may be NULL. */
MUST_CHECK int header_add_named_event(struct header *header, const struct perf_event_attr *attr,
                                      const char *name, struct event **event);

/* Any kernel record. Fails with ENOENT if it belongs to no event. */
MUST_CHECK int header_parse_record(const struct header *header, const struct record *record,
                                   struct sample *sample);

/* Yields the record itself if it is aligned, and otherwise a copy in `room`. */
MUST_CHECK int record_export(const struct record *record, struct text *room,
                             const struct perf_event_header **exported);

/* Checks a caller's record, which may not be of a type that only a writer makes. */
MUST_CHECK int record_import(const struct header *header, const struct perf_event_header *theirs,
                             const struct record **record);

/* The size of what follows a record that is not one of a stream's header. */
static inline uint64_t record_trace_size(const struct record *record)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    return record->type == RECORD_AUXTRACE ? cursor_u64(&body) : 0;
}

bool feature_is_one_string(unsigned feature);

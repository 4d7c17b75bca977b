/* A hardware trace as -D shows it. */
#pragma once

#include "base/file.h"
#include "format/records.h"

/* What the last AUXTRACE_INFO said. It starts zeroed. */
struct trace_dump {
    const struct trace_decoder *decoder;
    size_t info_size;
    uint8_t info[UINT16_MAX];
};

/*
 * Adds the settings of an AUXTRACE_INFO record, or the packets that follow an AUXTRACE, and nothing
 * for other records.
 */
MUST_CHECK int trace_dump_record(struct trace_dump *dump, const struct record *record,
                                 const struct sink *sink, struct text *text);

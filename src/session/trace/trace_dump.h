/* A hardware trace as -D shows it. */
#pragma once

#include "base/file.h"
#include "format/records.h"

struct trace_decoder;

/*
 * Adds the settings of an AUXTRACE_INFO record, or the packets that follow an AUXTRACE, and nothing
 * for other records. `*decoder` is NULL at first, and carries the format from one to the other.
 */
MUST_CHECK int trace_dump_record(const struct trace_decoder **decoder, const struct record *record,
                                 const struct sink *sink, struct text *text);

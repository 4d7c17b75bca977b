/* What must hold for any bytes that are taken for an Arm SPE trace. It aborts if it does not. */
#pragma once

#include "session/trace/spe/spe_trace.h"

#include <stdlib.h>

/* Returns a digest of what it reads, if it is stopped every `step` bytes. */
static inline uint64_t garbage_spe_read(const struct trace_span *span, size_t step,
                                        const struct spe_core *core)
{
    const struct counter_clock clock = {.multiplier = 3, .shift = 1, .mask = UINT64_MAX};
    struct spe_place place = {0};
    struct spe_record record = {0};
    uint64_t digest = 0;

    for (size_t limit = 0; limit < span->size;) {
        limit = MIN(limit + step, span->size);
        for (enum spe_outcome outcome; (outcome = spe_read(span, &place, limit, &record));) {
            struct spe_operation operation = {0};
            struct sample_branch branches[2];

            if (place.at > span->size || place.is_lost != (outcome == SPE_DAMAGE))
                abort();
            if (outcome == SPE_RECORD)
                spe_operation_from(&record, core, &clock, &operation);
            digest = digest * 31 + place.at + operation.sample.ip + operation.sample.data_source +
                     spe_operation_branches(&operation, branches);
        }
    }
    return digest;
}

static inline int garbage_spe_count_lines(void *lines, const void *bytes, size_t size)
{
    for (const char *next = bytes; size--; next++)
        *(size_t *)lines += *next == '\n';
    return 0;
}

/* The bytes serve as an AUXTRACE_INFO too. */
static inline void garbage_spe_check(const uint8_t *bytes, size_t size)
{
    const struct trace_span span = {bytes, size};
    struct spe_core core = spe_core_of(&(struct spe_info){0}, 0, "0x410fd0c0");
    AUTO_TEXT struct text text = {0};
    struct spe_info info;
    size_t lines = 0;
    const struct sink sink = {garbage_spe_count_lines, &lines};

    if (spe_dump_packets(&text, &sink, bytes, size, true) < 0 || sink_flush(&sink, &text) < 0 ||
        lines < 1 + size / 16 || lines > 1 + size)
        abort();
    spe_info_dump(&text, cursor_over(bytes, size, false));
    if (spe_info_parse(cursor_over(bytes, size, false), &info) == 0)
        core = spe_core_of(&info, -1, "");
    if (garbage_spe_read(&span, size, &core) != garbage_spe_read(&span, 7, &core))
        abort();
}

#include "views/export/export.h"

#include "base/suggest.h"

const struct export_format *const export_formats[] = {
    &folded_format, &pprof_format, &firefox_format, &perfetto_format, &jsonl_format, NULL,
};

int export_find_format(const char *name, const struct export_format **format)
{
    struct suggestion suggestion = {.typed = name ?: ""};
    AUTO_TEXT struct text known = {0};

    for (size_t i = 0; (*format = export_formats[i]); i++) {
        if (strcmp((*format)->name, suggestion.typed) == 0)
            return 0;
        suggestion_offer(&suggestion, (*format)->name);
        text_printf(&known, "%s%s", i ? ", " : "", (*format)->name);
    }
    if (!name)
        return failure(EINVAL, "say what to write with --format: %s", text_string(&known));
    return failure(EINVAL, "there is no format '%s', only %s%s", name, text_string(&known),
                   suggestion_hint(&suggestion, ""));
}

/* Without a recorded time of day, the last sample counts as taken when the file was written. */
struct span session_span(const struct session *session)
{
    const struct header *header = session_header(session);
    struct cursor times = header_feature(header, FEATURE_SAMPLE_TIME);
    uint64_t written = session_options(session)->symbols.recorded_by;
    uint64_t first = cursor_u64(&times);
    uint64_t last = cursor_u64(&times);
    struct span span = {0};

    /* perf puts its off-CPU samples at the end of time. */
    if (first && first <= last && last <= INT64_MAX)
        span = (struct span){first, last - first};
    if (!header_wall_clock_offset(header, &span.to_wall_time) && written)
        span.to_wall_time = written - span.first - span.duration;
    return span;
}

/* When a recording was made. */
#pragma once

#include "session/session.h"

struct span {
    uint64_t first;        /* the time of its first sample, or 0 if the header does not say */
    uint64_t duration;     /* likewise */
    uint64_t to_wall_time; /* makes a sample's time one since 1970; 0 if unknown */
};

/* Without a recorded time of day, the last sample counts as taken when the file was written. */
static inline struct span session_span(const struct session *session)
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

#include "session/jit_age.h"

#include "symbols/jit_owner.h"

/* From the last sample to the last write, which an idle process or a slow copy can make long. */
#define LONGEST_AFTERMATH (24 * 3600 * NS_PER_SECOND)

static const char *without_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Whether the command line is that of a recorder which wrote a file of this name. */
static bool has_recorded_name(const struct reader *reader)
{
    struct cursor words = header_feature(&reader->header, FEATURE_CMDLINE);
    const char *name = without_folder(reader->name);
    bool is_named = strcmp(name, "perf.data") == 0;

    for (uint32_t left = cursor_u32(&words); left && cursor_left(&words); left--) {
        const char *word = feature_string(&words);
        if (strcmp(word, "inject") == 0)
            return false;
        is_named |= strcmp(name, without_folder(word)) == 0;
    }
    return is_named;
}

void jit_age_find(const struct reader *reader, struct jit_evidence *evidence)
{
    struct cursor times = header_feature(&reader->header, FEATURE_SAMPLE_TIME);
    uint64_t first = cursor_u64(&times), last = cursor_u64(&times);
    uint64_t awake = clock_now(CLOCK_MONOTONIC), uptime = clock_now(CLOCK_BOOTTIME);
    uint64_t earliest = evidence->clock_start - (uptime - awake) - evidence->clock_error;
    uint64_t offset;
    bool fits_boot = evidence->is_from_this_boot && earliest + last <= evidence->finished_at;

    /* A copy is written in less time than was recorded. */
    evidence->is_original = evidence->is_dated =
        reader->queue ||
        (evidence->created_at + (last - first) + FILE_CLOCK_TICK < evidence->finished_at &&
         has_recorded_name(reader));
    if (header_wall_clock_offset(&reader->header, &offset)) {
        evidence->is_dated = true;
        evidence->earliest_clock_start = offset - NS_PER_SECOND;
        fits_boot &= (int64_t)(offset - earliest) >= 0;
    } else if (fits_boot) {
        evidence->earliest_clock_start = earliest;
    } else if (last && (evidence->is_original || evidence->created_at > evidence->finished_at)) {
        evidence->is_dated = false;
        evidence->earliest_clock_start = evidence->finished_at - last - LONGEST_AFTERMATH;
    }
    if (fits_boot)
        evidence->booted_at = clock_now(CLOCK_REALTIME) - uptime;
}

#include "session/provenance.h"

#include "base/clock.h"
#include "format/early_attachments.h"
#include "format/extensions.h"
#include "symbols/attachments.h"
#include "symbols/jit_owner.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

enum {
    TAIL_SIZE = 96 << 10, /* holds the start of the last part of a feature */
    CLOCK_DRIFT = 10000,  /* perf's own clock is not corrected, and can be off by one in so many */
};

/* Attachments come last in a stream, and only perk's recorder leaves early ones. */
static bool stream_has_attachments(const struct reader *reader)
{
    const struct input_file *file = &reader->file;
    const struct feature_part part = {FEATURE_PART_MARK, FEATURE_ATTACHMENTS};
    const struct {
        uint32_t type;
        uint16_t misc;
        uint16_t size;
        uint64_t feature;
    } times = {RECORD_FEATURE, 0, sizeof(times) + 2 * sizeof(uint64_t), FEATURE_SAMPLE_TIME};
    size_t size = MIN(file->size, TAIL_SIZE);
    AUTO_FREE char *tail = mem_alloc(TAIL_SIZE);

    if (!tail || pread(file->fd, tail, size, (off_t)(file->size - size)) != (ssize_t)size)
        return false;
    if (memmem(tail, size, &part, offsetof(struct feature_part, size)))
        return true;

    bool is_finished = header_has_feature(&reader->header, FEATURE_SAMPLE_TIME) ||
                       memmem(tail, size, &times, sizeof(times));
    return !is_finished && starts_with(header_string(&reader->header, FEATURE_VERSION), "perk ");
}

static bool has_attachments_ahead(const struct reader *reader)
{
    if (reader->is_pipe_format)
        return stream_has_attachments(reader);
    return reader->layout.was_interrupted ||
           (reader->layout.lacks_features &&
            !header_has_feature(&reader->header, FEATURE_ATTACHMENTS));
}

static struct feature take_attachments(struct reader *reader)
{
    struct feature *feature = &reader->header.features[FEATURE_ATTACHMENTS];
    struct feature taken = *feature;

    *feature = (struct feature){0};
    return taken;
}

/* Damage on the way is for the session's own reader to report. */
static int read_ahead(const struct input_file *file, struct feature *attachments)
{
    AUTO(reader) struct reader *reader = NULL;
    AUTO_TEXT struct text early = {0};
    const struct record *record;
    struct cursor list;
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
    int result = reader_open(path, &reader);
    while (result >= 0 && (result = reader_next(reader, &record)) > 0) {
        if (early_attachments_parse(record, reader->header.swapped, &list))
            result = attachments_join(&early, list);
        if (reader->spent_chunks)
            chunks_free(&reader->spent_chunks);
    }
    if (reader)
        *attachments = take_attachments(reader);
    if (!attachments->bytes)
        *attachments = (struct feature){TAKE(early.bytes), early.size};
    return result == -ENOMEM ? result : 0;
}

static void read_clock(const struct header *header, struct jit_evidence *evidence)
{
    const struct perf_event_attr *attr = &header->events.items[0]->attr;
    uint64_t uptime = clock_now(CLOCK_MONOTONIC);
    struct timespec now;

    evidence->is_from_this_boot =
        clock_gettime(attr->use_clockid ? attr->clockid : CLOCK_MONOTONIC, &now) == 0;
    evidence->clock_start = clock_now(CLOCK_REALTIME) - timespec_ns(now);
    evidence->clock_error = NS_PER_SECOND + (attr->use_clockid ? 0 : uptime / CLOCK_DRIFT);
}

static void read_times_of_file(const struct reader *reader, const struct stat *status,
                               struct jit_evidence *evidence)
{
    struct statx birth;
    struct utsname own;

    if (statx(reader->file.fd, "", AT_EMPTY_PATH, STATX_BTIME, &birth) < 0 ||
        !(birth.stx_mask & STATX_BTIME) || uname(&own) < 0 ||
        strcmp(own.nodename, header_string(&reader->header, FEATURE_HOSTNAME)) != 0)
        return;
    evidence->created_at =
        (uint64_t)birth.stx_btime.tv_sec * NS_PER_SECOND + birth.stx_btime.tv_nsec;
    evidence->finished_at = file_time_at_latest(status->st_mtim);
    if (evidence->created_at >= clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME) &&
        evidence->created_at <= evidence->finished_at)
        read_clock(&reader->header, evidence);
}

int provenance_read(struct reader *reader, struct feature *attachments,
                    struct symbol_options *options)
{
    struct jit_evidence *evidence = &options->jit_evidence;
    struct stat status;
    bool is_stored = !reader->queue && reader->file.is_regular;

    if (is_stored && has_attachments_ahead(reader))
        TRY(read_ahead(&reader->file, attachments));
    if (!attachments->bytes)
        *attachments = take_attachments(reader);
    options->attachments = cursor_over(attachments->bytes, attachments->size, false);

    if (reader->queue) {
        evidence->created_at = clock_now(CLOCK_REALTIME);
        evidence->finished_at = UINT64_MAX;
        read_clock(&reader->header, evidence);
    } else if (is_stored && fstat(reader->file.fd, &status) == 0) {
        options->recorded_by = timespec_ns(status.st_mtim);
        evidence->recording_owner = status.st_uid;
        if (reader->header.events.count)
            read_times_of_file(reader, &status, evidence);
    }
    return 0;
}

/* What a recording can tell those who look for its binaries: the files it holds, and its age. */
#include "base/clock.h"
#include "base/path.h"
#include "format/early_attachments.h"
#include "format/extensions.h"
#include "session/session_state.h"
#include "symbols/attachments.h"
#include "symbols/file_copy.h"
#include "symbols/jit_owner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* From the last sample to the last write, which an idle process or a slow copy can make long. */
#define LONGEST_AFTERMATH (24 * 3600 * NS_PER_SECOND)

enum {
    NS_PER_BYTE = 20,     /* that perf may take to go through its file for build-ids */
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
    return !is_finished && header_is_from_perk(&reader->header);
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

    int result = reader_open(descriptor_path(file->fd).text, &reader);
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
        !(birth.stx_mask & STATX_BTIME))
        return;
    evidence->created_at =
        (uint64_t)birth.stx_btime.tv_sec * NS_PER_SECOND + birth.stx_btime.tv_nsec;
    evidence->finished_at = file_time_at_latest(status->st_mtim);
    if (uname(&own) == 0 &&
        strcmp(own.nodename, header_string(&reader->header, FEATURE_HOSTNAME)) == 0 &&
        MIN(evidence->created_at, evidence->finished_at) >=
            clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME))
        read_clock(&reader->header, evidence);
}

/* Records cannot be read backwards, but that of a process's exit can be told by its shape. */
static uint64_t time_of_last_exit(const struct reader *reader)
{
    const struct file_layout *layout = &reader->layout;
    size_t size = MIN(layout->data_end - layout->data_start, TAIL_SIZE);
    AUTO_FREE char *tail = mem_alloc(TAIL_SIZE);
    struct {
        uint32_t type, misc_and_size, pid, parent_pid, tid, parent_tid;
        uint64_t time;
    } task;
    uint64_t last = 0;

    if (!tail ||
        pread(reader->file.fd, tail, size, (off_t)(layout->data_end - size)) != (ssize_t)size)
        return 0;
    for (size_t left = sizeof(task); left <= size; left += sizeof(uint32_t)) {
        memcpy(&task, tail + size - left, sizeof(task));
        if (task.type == PERF_RECORD_EXIT && task.misc_and_size && task.pid && task.pid == task.tid)
            last = MAX(last, task.time);
    }
    return last;
}

/* A copy has a time of its own, but the recording of a command ends soon after the command. */
static void find_end(const struct reader *reader, struct symbol_options *options)
{
    const struct jit_evidence *clock = &options->jit_evidence;
    struct cursor times = header_feature(&reader->header, FEATURE_SAMPLE_TIME);
    bool ran_command = false;

    cursor_u64(&times);
    uint64_t last_sample = cursor_u64(&times);
    vec_each(event, &reader->header.events)
        ran_command |= (*event)->attr.enable_on_exec;
    if (!ran_command || !last_sample || reader->is_pipe_format || !clock->is_from_this_boot)
        return;

    /* A process is still sampled for a while after that record. */
    uint64_t exit = time_of_last_exit(reader);
    if (exit + NS_PER_SECOND < last_sample ||
        clock->clock_start + exit > options->recorded_by + clock->clock_error)
        return;
    options->exited_at = MAX(exit, last_sample);
    options->recorded_by =
        MIN(options->recorded_by, clock->clock_start + options->exited_at + clock->clock_error +
                                      reader->file.size * NS_PER_BYTE);
}

/* Whether the command line is that of a recorder which wrote a file of this name. */
static bool has_recorded_name(const struct reader *reader)
{
    struct cursor words = header_feature(&reader->header, FEATURE_CMDLINE);
    const char *name = basename(reader->name);
    bool is_named = strcmp(name, "perf.data") == 0;

    for (uint32_t left = cursor_u32(&words); left && cursor_left(&words); left--) {
        const char *word = feature_string(&words);
        if (strcmp(word, "inject") == 0)
            return false;
        is_named |= strcmp(name, basename(word)) == 0;
    }
    return is_named;
}

/* When the recording was made at the earliest, by which the JIT files that it lacks are judged. */
static void find_jit_age(const struct reader *reader, struct jit_evidence *evidence)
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
        find_end(reader, options);
    }
    find_jit_age(reader, evidence);
    return 0;
}

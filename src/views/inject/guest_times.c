/* --vm-time-correlation: writes the host's time over the guests' in a file's Intel PT. */
#include "base/path.h"
#include "decode/pt/guest_clock.h"
#include "decode/pt/settings.h"
#include "format/auxtrace_info.h"
#include "views/inject/inject.h"

#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>

struct guest_queue {
    struct pt_guest_clock clock;
    uint64_t end; /* of its last record, in the queue's stream */
    uint32_t index;
};

struct correlation {
    struct pt_guest_offsets offsets;
    struct pt_clock_setup setup;
    bool has_setup;
    pt_host_times times; /* by their offsets in the file */
};

static void correlation_release(struct correlation *correlation)
{
    pt_guest_offsets_release(&correlation->offsets);
    vec_release(&correlation->times);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

static int take_number(const char **next, uint64_t *value)
{
    const char *start = skip_spaces(*next);
    char *end;

    errno = 0;
    *value = strtoull(start, &end, 0);
    *next = skip_spaces(end);
    if (errno || !*value)
        return failure(EINVAL, "'%s' does not fit [dry-run] [OFFSET[:VMCS[,VMCS]...]]...", start);
    return 0;
}

static int parse_offsets(const char *next, struct pt_guest_offsets *offsets)
{
    uint64_t offset;
    uint64_t vmcs;

    while (*skip_spaces(next)) {
        TRY(take_number(&next, &offset));
        if (*next != ':')
            offsets->usual = offset;
        for (char separator = ':'; *next == separator; separator = ',') {
            next++;
            TRY(take_number(&next, &vmcs));
            TRY(map_put(&offsets->by_vmcs, vmcs, offset));
            TRY(map_put(&offsets->certain, vmcs, true));
        }
    }
    return 0;
}

static int read_setup(struct correlation *correlation, const struct header *header,
                      struct cursor body)
{
    uint64_t settings[PT_SETTING_COUNT];

    if (cursor_u32(&body) != AUXTRACE_INTEL_PT)
        return 0;
    cursor_u32(&body);
    TRY(pt_settings_parse(body, settings));
    vec_each(event, &header->events) {
        uint64_t config = (*event)->attr.config;
        if ((*event)->attr.type != settings[PT_SETTING_PMU_TYPE])
            continue;
        correlation->setup = pt_settings_clock(settings, config);
        correlation->has_setup = config & settings[PT_SETTING_TSC_BIT] &&
                                 config & settings[PT_SETTING_MTC_BIT] &&
                                 correlation->setup.tsc_per_ctc_denominator;
    }
    return 0;
}

static int read_trace(struct correlation *correlation, struct intern_table *queues,
                      const struct reader *reader, const struct record *record)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);
    struct trace_span span = {.bytes = reader->payload,
                              .size = cursor_u64(&body),
                              .offset = reader_offset_of(reader, record) + record->size};
    uint64_t start = cursor_u64(&body);

    if (reader->stream != &reader->stored || reader->next_part)
        return failure(ENOTSUP, "first make it one plain file, with 'perk inject -o FILE'");
    span.reference = cursor_u64(&body);
    uint32_t index = cursor_u32(&body);
    struct guest_queue *queue = TRY_MEMORY(intern(queues, &index, sizeof(index)));
    queue->clock.clock.setup = correlation->setup;
    queue->clock.is_synchronized &= queue->end - start < sizeof(uint64_t); /* its padding */
    queue->end = start + span.size;
    return pt_guest_clock_read(&queue->clock, &correlation->offsets, &span, &correlation->times);
}

static int read_file(struct correlation *correlation, const char *path)
{
    AUTO(reader) struct reader *reader = NULL;
    CLEANUP(intern_release) struct intern_table queues;
    const struct record *record;
    int result;

    intern_init(&queues, offsetof(struct guest_queue, index));
    correlation->times.count = 0;
    map_clear(&correlation->offsets.unknown);
    TRY(reader_open(path, &reader));
    while ((result = reader_next(reader, &record)) > 0) {
        if (record->type == RECORD_AUXTRACE_INFO)
            TRY(read_setup(correlation, &reader->header,
                           cursor_over(record->body, record_body_size(record), false)));
        if (record->type == RECORD_AUXTRACE && correlation->has_setup)
            TRY(read_trace(correlation, &queues, reader, record));
        chunks_free(&reader->spent_chunks);
    }
    if (result == 0 && !correlation->has_setup)
        return failure(ENODATA, "it has no Intel PT that was recorded with tsc=1 and mtc=1");
    return result;
}

static int write_times(const pt_host_times *times, const struct reader *reader)
{
    AUTO_CLOSE int fd =
        open(format_path("/proc/self/fd/%d", reader->file.fd).text, O_WRONLY | O_CLOEXEC);

    if (fd < 0)
        return failure_errno("cannot write to %s", reader->name);
    vec_each(time, times) {
        uint64_t bytes = htole64(time->tsc);
        if (pwrite(fd, &bytes, time->size, (off_t)time->at) != time->size)
            return failure_errno("%s is only partly changed", reader->name);
    }
    return file_sync(fd, reader->name);
}

int inject_host_times(const struct reader *reader, const char *path, const char *given,
                      bool is_dry_run, const struct notifier *notifier)
{
    CLEANUP(correlation_release) struct correlation correlation = {0};
    const struct pt_guest_offsets *offsets = &correlation.offsets;

    if (!reader->file.is_regular || strcmp(path, "-") == 0)
        return failure(ESPIPE, "--vm-time-correlation changes a file in place, so it needs one");
    TRY(parse_offsets(given, &correlation.offsets));

    /* Twice, so that an offset also serves the packets from before it was measured. */
    TRY(read_file(&correlation, path));
    TRY(read_file(&correlation, path));
    map_each(slot, &offsets->by_vmcs)
        notify(notifier, "VMCS: %#" PRIx64 "  TSC Offset %#" PRIx64 "%s", slot->key, slot->value,
               map_get(&offsets->certain, slot->key) ? "" : " (an estimate)");
    map_each(slot, &offsets->unknown)
        notify(notifier,
               "the TSC offset of VMCS %#" PRIx64 " is unknown, so its times are estimates",
               slot->key);
    if (!is_dry_run)
        TRY(write_times(&correlation.times, reader));
    notify(notifier, "%s %zu timestamps of guests", is_dry_run ? "would change" : "changed",
           correlation.times.count);
    return 0;
}

#include "base/file.h"
#include "base/sized.h"
#include "format/encode.h"
#include "format/feature_order.h"
#include "format/header_api.h"
#include "format/sample_api.h"
#include "format/sample_encode.h"
#include "format/writer.h"

#include <perk/writer.h>

#include <fcntl.h>
#include <inttypes.h>

struct perk_writer {
    struct staged_file file;
    struct writer_options options;
    struct header header;
    struct writer writer;
    struct text scratch;
    bool has_begun;
    bool has_own_events;
    bool header_has_changed;
    bool is_closed; /* finished, or a write has failed */
};

void perk_writer_free(struct perk_writer *writer)
{
    if (!writer)
        return;
    writer_release(&writer->writer);
    header_release(&writer->header);
    staged_file_release(&writer->file);
    text_release(&writer->scratch);
    free(writer);
}

DEFINE_AUTO(perk_writer)

static int adopt_descriptor(struct staged_file *file, int fd)
{
    file->path = TRY_MEMORY(mem_printf("descriptor %d", fd));
    file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return file->fd < 0 ? failure_errno("cannot write to %s", file->path) : 0;
}

static int open_writer(const char *path, int fd, const struct perk_writer_options *theirs,
                       struct perk_writer **writer)
{
    struct perk_writer_options options = {0};

    *writer = NULL;
    if (theirs)
        TRY(sized_import(&options, theirs));
    if (options.compression_level > COMPRESSION_MAX_LEVEL)
        return failure(EINVAL, "the highest compression level is %d", COMPRESSION_MAX_LEVEL);

    AUTO(perk_writer) struct perk_writer *opened = TRY_MEMORY(mem_new(struct perk_writer));
    TRY(path ? staged_file_open(&opened->file, path, 0600) : adopt_descriptor(&opened->file, fd));
    opened->options = (struct writer_options){
        .fd = opened->file.fd,
        .name = opened->file.path,
        .is_stream = !opened->file.temporary_path,
        .compression_level = (unsigned)options.compression_level,
    };
    *writer = TAKE(opened);
    return 0;
}

int perk_writer_open(const char *path, const struct perk_writer_options *options,
                     struct perk_writer **writer)
{
    return open_writer(path, -1, options, writer);
}

int perk_writer_open_fd(int fd, const struct perk_writer_options *options,
                        struct perk_writer **writer)
{
    return open_writer(NULL, fd, options, writer);
}

static int check_open(const struct perk_writer *writer)
{
    if (writer->is_closed)
        return failure(EBADF, "%s is finished, or a write to it has failed", writer->file.path);
    return 0;
}

static int check_distinct(const struct header *header, const struct perf_event_attr *attr)
{
    AUTO(event) struct event *added = NULL;

    TRY(attr_check(attr));
    if (!header->events.count)
        return 0;
    TRY(event_new(attr, attr->size, &added));

    const struct sample_layout *first = &header->events.items[0]->layout;
    if (!first->id || added->layout.id != first->id ||
        added->layout.trailer_id != first->trailer_id)
        return failure(EINVAL, "the records of these events could not be told apart; give each "
                               "PERF_SAMPLE_IDENTIFIER and the same sample_id_all");
    return 0;
}

static uint64_t free_id(const struct header *header)
{
    uint64_t id = header->events.count + 1;
    while (header_event_by_id(header, id))
        id++;
    return id;
}

int perk_writer_add_event(struct perk_writer *writer, const struct perf_event_attr *attr,
                          const char *name, const uint64_t *ids, size_t id_count)
{
    struct header *header = &writer->header;
    struct event *event;

    TRY(check_open(writer));
    TRY(check_distinct(header, attr));
    for (size_t i = 0; i < id_count; i++)
        if (header_event_by_id(header, ids[i]))
            return failure(EEXIST, "id %" PRIu64 " belongs to another event", ids[i]);

    uint64_t own_id = free_id(header);
    TRY(header_add_named_event(header, attr, name, &event));
    writer->has_own_events = writer->header_has_changed = true;
    for (size_t i = 0; i < id_count; i++)
        TRY(header_add_id(header, event, ids[i]));
    if (!id_count)
        TRY(header_add_id(header, event, own_id));
    return (int)event->index;
}

static bool is_writers_feature(unsigned id)
{
    return id == FEATURE_EVENT_DESC || id == FEATURE_COMPRESSED || id == FEATURE_AUXTRACE ||
           id == FEATURE_DIR_FORMAT;
}

int perk_writer_set_feature(struct perk_writer *writer, unsigned feature, const void *bytes,
                            size_t size)
{
    TRY(check_open(writer));
    if (!feature || feature >= FEATURE_LIMIT || is_writers_feature(feature))
        return failure(EINVAL, "feature %u cannot be set", feature);
    writer->header_has_changed = true;
    return header_set_feature(&writer->header, feature, size ? bytes : "", size);
}

int perk_writer_set_string(struct perk_writer *writer, unsigned feature, const char *value)
{
    AUTO_TEXT struct text section = {0};

    if (!feature_is_one_string(feature))
        return failure(EINVAL, "feature %u is not a string", feature);
    encode_string(&section, value);
    TRY(text_status(&section));
    return perk_writer_set_feature(writer, feature, section.bytes, section.size);
}

static int copy_event(struct header *header, const struct event *from)
{
    if (from->index == header->events.count)
        TRY(header_add_named_event(header, from->stored_attr, NULL, &(struct event *){NULL}));

    struct event *event = header->events.items[from->index];
    vec_each(id, &from->ids)
        TRY(header_add_id(header, event, *id));
    return event_set_name(event, from->name);
}

static int copy_feature(struct perk_writer *writer, const struct header *from, unsigned id)
{
    AUTO_TEXT struct text section = {0};
    int is_known = feature_convert(from, id, &section);

    return is_known > 0 ? perk_writer_set_feature(writer, id, section.bytes, section.size)
                        : is_known;
}

int perk_writer_copy_header(struct perk_writer *writer, const struct perk_header *header)
{
    const struct header *from = header_import(header);

    TRY(check_open(writer));
    if (writer->has_own_events)
        return failure(EINVAL, "a header can be copied only before any event is added");
    writer->header_has_changed = true;
    vec_each(event, &from->events)
        TRY(copy_event(&writer->header, *event));
    for (unsigned id = 1; id < FEATURE_LIMIT; id++)
        if (header_has_feature(from, id) && !is_writers_feature(id))
            TRY(copy_feature(writer, from, id));
    return 0;
}

/* A failed write may have left half a record behind. */
static int close_on_failure(struct perk_writer *writer, int result)
{
    writer->is_closed |= result < 0;
    return result;
}

static int write_header(struct perk_writer *writer)
{
    AUTO_TEXT struct text section = {0};

    encode_event_descriptions(&section, &writer->header);
    TRY(store_feature(&writer->header, FEATURE_EVENT_DESC, &section));
    TRY(writer->has_begun ? writer_update_header(&writer->writer)
                          : writer_begin(&writer->writer, &writer->options, &writer->header));
    writer->has_begun = true;
    writer->header_has_changed = false;
    return 0;
}

static int prepare(struct perk_writer *writer)
{
    TRY(check_open(writer));
    if (!writer->header.events.count)
        return failure(EINVAL, "a recording needs an event; add one first");
    return writer->header_has_changed ? close_on_failure(writer, write_header(writer)) : 0;
}

int perk_writer_add_record(struct perk_writer *writer, const struct perf_event_header *record,
                           const void *payload)
{
    const struct record *given;

    TRY(prepare(writer));
    TRY(record_import(&writer->header, record, &given));
    if (given->type != RECORD_AUXTRACE)
        return close_on_failure(writer, writer_add(&writer->writer, given, given->size));

    uint64_t size = record_trace_size(given);
    if (size && !payload)
        return failure(EINVAL, "an AUXTRACE record needs its payload");
    return close_on_failure(writer, writer_add_trace(&writer->writer, given, payload, size));
}

int perk_writer_add_sample(struct perk_writer *writer, const struct perk_sample *sample)
{
    struct text *record = &writer->scratch;
    struct sample given;

    TRY(prepare(writer));
    TRY(sample_import(&writer->header, sample, &given));
    record->size = 0;
    TRY(sample_encode(record, &given));
    return close_on_failure(writer, writer_add(&writer->writer, record->bytes, record->size));
}

int perk_writer_flush(struct perk_writer *writer)
{
    TRY(prepare(writer));
    return close_on_failure(writer, writer_flush(&writer->writer));
}

int perk_writer_finish(struct perk_writer *writer)
{
    TRY(prepare(writer));
    writer->is_closed = true;
    TRY(writer_finish(&writer->writer));
    TRY(staged_file_sync(&writer->file));
    return staged_file_commit(&writer->file);
}

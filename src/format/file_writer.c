/*
 * The seekable form of perf.data: events, records, a table of features, and the features.
 *
 * The file is sound at every moment. Its header counts only what has been published. The features
 * that are known at the start are stored before the records, so that only their table and the
 * build-ids have to move as the records grow.
 */
#include "base/bits.h"
#include "format/encode.h"
#include "format/extensions.h"
#include "format/writer.h"

static int write_at(const struct file_writer *file, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(
            pwrite(file->fd, (const char *)bytes + done, size - done, (off_t)(offset + done)));
        if (written < 0)
            return failure_errno("cannot write to %s", file->name);
        done += (size_t)written;
    }
    return 0;
}

int file_writer_append(struct file_writer *file, const void *bytes, size_t size)
{
    size_t held = MIN(size, file->published_table_size - file->held.size);

    text_add_bytes(&file->held, bytes, held);
    TRY(text_status(&file->held));
    if (size > held)
        TRY(write_at(file, (const char *)bytes + held, size - held, file->position + held));
    file->position += size;
    return 0;
}

static int append_text(struct file_writer *file, const struct text *text)
{
    TRY(text_status(text));
    return file_writer_append(file, text->bytes, text->size);
}

static int append_events(struct file_writer *file, const struct header *header)
{
    uint32_t attr_size = common_attr_size(header);
    AUTO_TEXT struct text out = {0};
    struct file_section ids = {file->position, 0};

    vec_each(event, &header->events)
        encode_ids(&out, *event);
    file->next.attr_entry_size = attr_size + sizeof(ids);
    file->next.attrs = (struct file_section){file->position + out.size,
                                             header->events.count * file->next.attr_entry_size};
    vec_each(event, &header->events) {
        ids = (struct file_section){ids.offset + ids.size, (*event)->ids.count * sizeof(uint64_t)};
        encode_attr(&out, *event, attr_size);
        text_add_bytes(&out, &ids, sizeof(ids));
    }
    file->stored_events = header->events.count;
    file->stored_ids = header->events_by_id.count;
    return append_text(file, &out);
}

/* Makes the table for features that will be stored one after another from `offset` on. */
static void list_features(struct file_writer *file, const struct header *header, uint64_t offset)
{
    struct file_section attachments = {0};

    file->table.size = 0;
    memset(file->next.features, 0, sizeof(file->next.features));
    for (unsigned id = 0; id < FEATURE_LIMIT; id++) {
        if (!header_has_feature(header, id))
            continue;
        struct file_section section = {offset, header->features[id].size};
        offset += section.size;
        if (id == FEATURE_ATTACHMENTS) {
            attachments = section;
            continue;
        }
        text_add_bytes(&file->table, &section, sizeof(section));
        bitmap_set(file->next.features, id);
    }
    if (attachments.size) {
        encode_u64(&file->table, ATTACHMENTS_ENTRY_MARK);
        text_add_bytes(&file->table, &attachments, sizeof(attachments));
    }
}

static int append_features(struct file_writer *file, const struct header *header)
{
    for (unsigned id = 0; id < FEATURE_LIMIT; id++)
        TRY(file_writer_append(file, header->features[id].bytes, header->features[id].size));
    return 0;
}

/* All that needs new room has been written. The old table is disowned before it is overwritten. */
static int switch_header(struct file_writer *file, size_t table_size)
{
    struct stored_file_header *old = &file->published;

    if (file->held.size) {
        memset(old->features, 0, sizeof(old->features));
        TRY(write_at(file, old, sizeof(*old), 0));
        TRY(write_at(file, file->held.bytes, file->held.size, old->data.offset + old->data.size));
    }
    file->published = file->next;
    file->published_table_size = table_size;
    file->held.size = 0;
    return write_at(file, &file->published, sizeof(file->published), 0);
}

int file_writer_publish(struct file_writer *file, const struct header *header)
{
    uint64_t data_end = file->position;
    struct feature ids = {0};

    /* The build-ids grow with the records, so they move with the table. */
    if (file->next.features[0] >> FEATURE_BUILD_ID & 1) {
        size_t index = file->next.features[0] >> FEATURE_TRACING_DATA & 1;
        ids = header->features[FEATURE_BUILD_ID];
        TRY(text_status(&file->table));
        ((struct file_section *)file->table.bytes)[index] =
            (struct file_section){data_end + file->table.size, ids.size};
    }
    file->next.data.size = data_end - file->next.data.offset;
    TRY(append_text(file, &file->table));
    TRY(file_writer_append(file, ids.bytes, ids.size));
    size_t table_size = file->position - data_end;
    file->position = data_end;
    return switch_header(file, table_size);
}

int file_writer_begin(struct file_writer *file, int fd, const char *name,
                      const struct header *header)
{
    *file = (struct file_writer){
        .fd = fd,
        .name = name,
        .position = sizeof(file->next),
        .next = {.magic = FILE_MAGIC,
                 .size = sizeof(file->next),
                 .event_types.offset = UNFINISHED_MARK},
    };
    TRY(append_events(file, header));
    list_features(file, header, file->position);
    TRY(append_features(file, header));
    file->next.data.offset = file->position = align_up(file->position, sizeof(uint64_t));
    return file_writer_publish(file, header);
}

int file_writer_finish(struct file_writer *file, const struct header *header)
{
    /* The first list only measures the table. */
    list_features(file, header, 0);
    list_features(file, header, file->position + file->table.size);
    TRY(append_text(file, &file->table));
    TRY(append_features(file, header));
    if (header->events.count != file->stored_events ||
        header->events_by_id.count != file->stored_ids)
        TRY(append_events(file, header));
    file->next.event_types.offset = 0;
    return switch_header(file, 0);
}

void file_writer_release(struct file_writer *file)
{
    text_release(&file->table);
    text_release(&file->held);
}

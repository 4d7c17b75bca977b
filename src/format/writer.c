#include "format/writer.h"

#include "base/file.h"
#include "format/encode.h"

enum {
    WORTHWHILE_WRITE_SIZE = 128 << 10
};

struct section {
    uint64_t offset;
    uint64_t size;
};

struct file_header {
    uint64_t magic;
    uint64_t size;
    uint64_t attr_entry_size;
    struct section attrs;
    struct section data;
    struct section event_types; /* no longer used */
    uint64_t features[FEATURE_LIMIT / 64];
};

static uint64_t position(const struct writer *writer)
{
    return writer->size + writer->pending.size;
}

static int write_bytes(struct writer *writer, const void *bytes, size_t size)
{
    TRY(file_write_all(writer->fd, bytes, size, writer->name));
    writer->size += size;
    return 0;
}

static int write_pending(struct writer *writer)
{
    TRY(text_status(&writer->pending));
    TRY(write_bytes(writer, writer->pending.bytes, writer->pending.size));
    writer->pending.size = 0;
    return 0;
}

/* Describes a file that ends with the records so far. */
static struct file_header describe_file(const struct writer *writer)
{
    return (struct file_header){
        .magic = FILE_MAGIC,
        .size = sizeof(struct file_header),
        .attr_entry_size = writer->attr_size + sizeof(struct section),
        .attrs = {writer->attrs_offset, writer->data_offset - writer->attrs_offset},
        .data = {writer->data_offset, position(writer) - writer->data_offset},
    };
}

/* The header goes last, so it never counts bytes that are not there. */
static int publish(struct writer *writer, const struct file_header *file_header)
{
    TRY(write_pending(writer));
    if (TEMP_FAILURE_RETRY(pwrite(writer->fd, file_header, sizeof(*file_header), 0)) < 0)
        return failure_errno("cannot write to %s", writer->name);
    return 0;
}

int writer_begin(struct writer *writer, int fd, const char *name, const struct header *header)
{
    *writer = (struct writer){
        .fd = fd, .name = name, .header = header, .attr_size = common_attr_size(header)};
    struct text *out = &writer->pending;

    text_add_repeated(out, 0, sizeof(struct file_header));
    uint64_t ids_offset = position(writer);
    vec_each(event, &header->events)
        encode_ids(out, *event);

    writer->attrs_offset = position(writer);
    vec_each(event, &header->events) {
        struct section ids = {ids_offset, (*event)->ids.count * sizeof(uint64_t)};
        encode_attr(out, *event, writer->attr_size);
        text_add_bytes(out, &ids, sizeof(ids));
        ids_offset += ids.size;
    }
    writer->data_offset = position(writer);
    return writer_flush(writer);
}

int writer_add(struct writer *writer, const void *records, size_t size)
{
    text_add_bytes(&writer->pending, records, size);
    if (writer->pending.size >= WORTHWHILE_WRITE_SIZE)
        return write_pending(writer);
    return text_status(&writer->pending);
}

int writer_add_spans(struct writer *writer, const struct iovec *spans, size_t count)
{
    TRY(write_pending(writer));
    for (size_t i = 0; i < count; i++)
        TRY(write_bytes(writer, spans[i].iov_base, spans[i].iov_len));
    return 0;
}

int writer_flush(struct writer *writer)
{
    struct file_header file_header = describe_file(writer);
    return publish(writer, &file_header);
}

int writer_finish(struct writer *writer)
{
    const struct feature *features = writer->header->features;
    struct file_header file_header = describe_file(writer);
    uint64_t offset = position(writer);

    TRY(publish(writer, &file_header));
    for (unsigned id = 0; id < FEATURE_LIMIT; id++)
        offset += features[id].bytes ? sizeof(struct section) : 0;
    for (unsigned id = 0; id < FEATURE_LIMIT; id++) {
        if (!features[id].bytes)
            continue;
        struct section section = {offset, features[id].size};
        text_add_bytes(&writer->pending, &section, sizeof(section));
        file_header.features[id / 64] |= UINT64_C(1) << id % 64;
        offset += section.size;
    }
    for (unsigned id = 0; id < FEATURE_LIMIT; id++)
        text_add_bytes(&writer->pending, features[id].bytes, features[id].size);
    return publish(writer, &file_header);
}

void writer_release(struct writer *writer)
{
    text_release(&writer->pending);
}

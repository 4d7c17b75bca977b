#include "format/writer.h"

#include "base/file.h"
#include "format/auxtrace_info.h"
#include "format/encode.h"
#include "format/extensions.h"

enum {
    WORTHWHILE_WRITE_SIZE = 128 << 10
};

static int write_bytes(struct writer *writer, const void *bytes, size_t size)
{
    const struct writer_options *options = &writer->options;

    TRY(options->is_stream ? file_write_all(options->fd, bytes, size, options->name)
                           : file_writer_append(&writer->file, bytes, size));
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

static int write_pending_if_large(struct writer *writer)
{
    return writer->pending.size >= WORTHWHILE_WRITE_SIZE ? write_pending(writer)
                                                         : text_status(&writer->pending);
}

static int add_plain(struct writer *writer, const void *bytes, size_t size)
{
    TRY(compressor_flush(&writer->compressor, &writer->pending));
    if (size >= WORTHWHILE_WRITE_SIZE) {
        TRY(write_pending(writer));
        return write_bytes(writer, bytes, size);
    }
    text_add_bytes(&writer->pending, bytes, size);
    return write_pending_if_large(writer);
}

static int add_kernel_records(struct writer *writer, const void *bytes, size_t size)
{
    if (!writer->options.compression_level || writer->has_coresight)
        return add_plain(writer, bytes, size);
    TRY(compressor_add(&writer->compressor, bytes, size, &writer->pending));
    return write_pending_if_large(writer);
}

/* Older perfs leave some of theirs unpadded. */
static int add_tool_record(struct writer *writer, uint32_t type, uint16_t misc, const void *body,
                           size_t size)
{
    TRY(compressor_flush(&writer->compressor, &writer->pending));
    size_t start = begin_record(&writer->pending, type, misc);
    text_add_bytes(&writer->pending, body, size);
    end_record(&writer->pending, start);
    return write_pending_if_large(writer);
}

/* As in perf, the tools' own records are never compressed. */
int writer_add(struct writer *writer, const void *records, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        const struct record *record = (const void *)((const char *)records + offset);

        if (record->type == RECORD_AUXTRACE_INFO) {
            struct cursor body = cursor_over(record->body, record_body_size(record), false);

            writer->has_trace = true;
            writer->has_coresight |= cursor_u32(&body) == AUXTRACE_CS_ETM;
        }
        if (record->type < RECORD_FIRST_TOOL_TYPE)
            TRY(add_kernel_records(writer, record, record->size));
        else
            TRY(add_tool_record(writer, record->type, record->misc, record->body,
                                record_body_size(record)));
        offset += record->size;
    }
    return 0;
}

int writer_add_spans(struct writer *writer, const struct iovec *spans, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRY(add_kernel_records(writer, spans[i].iov_base, spans[i].iov_len));
    return 0;
}

int writer_add_trace(struct writer *writer, const struct record *record, const void *trace,
                     size_t size)
{
    TRY(compressor_flush(&writer->compressor, &writer->pending));
    writer->has_trace = true;
    if (!writer->options.is_stream)
        TRY(vec_push(&writer->trace_index,
                     (struct file_section){writer->size + writer->pending.size, record->size}));
    TRY(add_plain(writer, record, record->size));
    return add_plain(writer, trace, size);
}

/* Yields the caller's header with the writer's own features. The copy owns nothing. */
static int complete_header(struct writer *writer, struct header *full)
{
    struct text *compression = &writer->compression_feature, *index = &writer->index_feature;

    compression->size = index->size = 0;
    if (writer->options.compression_level)
        compressor_describe(&writer->compressor, compression);
    if (writer->has_trace && !writer->options.is_stream) {
        encode_u64(index, writer->trace_index.count);
        text_add_bytes(index, writer->trace_index.items,
                       writer->trace_index.count * sizeof(struct file_section));
    }
    *full = *writer->header;
    full->features[FEATURE_COMPRESSED] = (struct feature){compression->bytes, compression->size};
    full->features[FEATURE_AUXTRACE] = (struct feature){index->bytes, index->size};
    full->features[FEATURE_DIR_FORMAT] = (struct feature){0};
    return text_status(compression) ?: text_status(index);
}

int writer_update_header(struct writer *writer)
{
    if (!writer->options.is_stream)
        return 0;

    struct header full;
    TRY(compressor_flush(&writer->compressor, &writer->pending));
    TRY(complete_header(writer, &full));
    stream_header_encode(&writer->stream, &full, writer->options.notifier, &writer->pending);
    return write_pending(writer);
}

int writer_begin(struct writer *writer, const struct writer_options *options,
                 const struct header *header)
{
    *writer = (struct writer){.options = *options, .header = header};
    if (options->compression_level)
        TRY(compressor_init(&writer->compressor, options->compression_level));
    if (options->is_stream)
        return writer_update_header(writer);

    struct header full;
    TRY(complete_header(writer, &full));
    TRY(file_writer_begin(&writer->file, options->fd, options->name, &full));
    writer->size = writer->file.position;
    return 0;
}

int writer_flush(struct writer *writer)
{
    TRY(compressor_flush(&writer->compressor, &writer->pending));
    TRY(write_pending(writer));
    return writer->options.is_stream ? 0 : file_writer_publish(&writer->file, writer->header);
}

static int add_mark(struct writer *writer, uint64_t mark, uint16_t misc)
{
    return add_tool_record(writer, RECORD_EVENT_TYPE, misc, &mark, sizeof(mark));
}

int writer_mark_partial(struct writer *writer, uint16_t reasons)
{
    return reasons ? add_mark(writer, PARTIAL_MARK, reasons) : 0;
}

int writer_finish(struct writer *writer)
{
    if (writer->options.is_stream) {
        TRY(writer_update_header(writer));
        TRY(add_mark(writer, STREAM_END_MARK, 0));
        return write_pending(writer);
    }

    struct header full;
    TRY(writer_flush(writer));
    TRY(complete_header(writer, &full));
    TRY(file_writer_finish(&writer->file, &full));
    writer->size = writer->file.position;
    return 0;
}

void writer_release(struct writer *writer)
{
    text_release(&writer->pending);
    compressor_release(&writer->compressor);
    file_writer_release(&writer->file);
    vec_release(&writer->trace_index);
    text_release(&writer->compression_feature);
    text_release(&writer->index_feature);
}

#include "format/reader.h"

#include "format/byte_order.h"
#include "format/header_records.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

enum {
    RECORDS_THAT_CONVINCE = 5,
};

static struct record header_at(const struct reader *reader, const uint8_t *bytes)
{
    struct record header;

    memcpy(&header, bytes, sizeof(header));
    if (reader->header.swapped)
        swap_record_header(&header);
    return header;
}

static uint64_t payload_size(const struct reader *reader, struct record header,
                             const uint8_t *bytes)
{
    struct cursor body =
        cursor_over(bytes + sizeof(header), header.size - sizeof(header), reader->header.swapped);
    if (header.type == RECORD_TRACING_DATA)
        return cursor_u32(&body);

    uint64_t size = header.type == RECORD_AUXTRACE ? cursor_u64(&body) : 0;
    return MIN(size, INT64_MAX);
}

enum framing {
    FRAMED,
    INCOMPLETE,
    GARBAGE,
};

static bool leaves_payload(const struct reader *reader, const struct byte_stream *stream,
                           struct record header)
{
    uint64_t size = header.size + reader->payload_size;

    return header.type == RECORD_AUXTRACE && reader->may_leave_traces && stream->pool &&
           reader->folder_fd < 0 && size > byte_stream_left(stream) &&
           size <= stream->limit - byte_stream_offset(stream);
}

/* Brings to hand the record that starts `ahead` bytes on, and its payload. */
static int frame(struct reader *reader, struct byte_stream *stream, size_t ahead,
                 struct record *header)
{
    int result = byte_stream_fill(stream, ahead + sizeof(*header));
    if (result <= 0)
        return result ?: INCOMPLETE;

    *header = header_at(reader, stream->next + ahead);
    if (!record_is_plausible(header))
        return GARBAGE;
    result = byte_stream_fill(stream, ahead + header->size);
    if (result <= 0)
        return result ?: INCOMPLETE;

    reader->payload_size = payload_size(reader, *header, stream->next + ahead);
    reader->payload = NULL;
    if (leaves_payload(reader, stream, *header))
        return FRAMED;
    result = byte_stream_fill(stream, ahead + header->size + reader->payload_size);
    if (result <= 0)
        return result ?: INCOMPLETE;
    reader->payload = stream->next + ahead + header->size;
    return FRAMED;
}

static void convert(const struct reader *reader, struct record *record)
{
    if (reader->header.swapped) {
        swap_record_header(record);
        swap_record_body(&reader->header, record);
    }
}

static int damaged(const struct reader *reader, uint64_t offset)
{
    return failure_context(-EBADMSG, "%s is damaged at offset %#" PRIx64, reader->name, offset);
}

int reader_blame(const struct reader *reader, const struct record *record)
{
    uint64_t offset = 0;

    if (chunks_locate(reader->stored_chunks, record, &offset))
        return damaged(reader, offset);
    chunks_locate(reader->unpacked_chunks, record, &offset);
    return failure_context(-EBADMSG,
                           "%s is damaged at offset %#" PRIx64 " of its compressed records",
                           reader->name, offset);
}

/* Chance makes one header out of any bytes, but hardly several in a row. Returns 1 or 0. */
static int starts_with_records(struct reader *reader)
{
    struct byte_stream *stored = &reader->stored;

    for (size_t count = 0, ahead = 0; count < RECORDS_THAT_CONVINCE; count++) {
        int result = byte_stream_fill(stored, ahead + sizeof(struct record));
        if (result <= 0)
            return result ?: byte_stream_left(stored) == ahead;

        struct record header = header_at(reader, stored->next + ahead);
        if (!record_is_plausible(&header) || !record_type_name(header.type) ||
            (header.type < RECORD_FIRST_TOOL_TYPE && header.size % sizeof(uint64_t)))
            return 0;
        if (header.type == RECORD_AUXTRACE || header.type == RECORD_TRACING_DATA)
            return count > 0; /* what follows is no record */
        ahead += header.size;
    }
    return 1;
}

int reader_skip_damage(struct reader *reader)
{
    if (reader->stream != &reader->stored) {
        decompressor_release(&reader->decompressor);
        reader->stream = &reader->stored;
    }
    for (;; reader->stored.next++) {
        int result = starts_with_records(reader);
        if (result)
            return MIN(result, 0);
    }
}

/* Whether a run of records ends exactly where these bytes do. */
static bool ends_with_records(const struct reader *reader, const uint8_t *bytes, size_t size)
{
    for (size_t start = 1; start + sizeof(struct record) <= size; start++) {
        struct record header = header_at(reader, bytes + start);
        if (record_is_plausible(&header) && record_type_name(header.type) &&
            start + header.size == size)
            return true;
    }
    return false;
}

/* The stored bytes hold no further record. That is their end, a broken tail, or damage. */
static int end_stored_bytes(struct reader *reader, enum framing framing)
{
    struct byte_stream *stored = &reader->stored;
    const struct file_layout *layout = &reader->layout;
    bool end_is_known = !reader->is_pipe_format && !layout->is_unfinished &&
                        !layout->missing_bytes && reader->next_part == 0;

    int has_more = framing == GARBAGE ? byte_stream_fill(stored, RECORD_MAX_SIZE + 1) : 0;
    TRY(has_more);
    size_t left = byte_stream_left(stored);
    if (has_more || (left && end_is_known) ||
        (framing == GARBAGE && ends_with_records(reader, stored->next, left))) {
        failure_set_message(framing == GARBAGE ? "no record starts there"
                                               : "the record there runs past the end of the data");
        return damaged(reader, byte_stream_offset(stored));
    }
    reader->broken_tail_size += left + byte_stream_left(&reader->decompressor.output);
    stored->next = stored->end;
    decompressor_release(&reader->decompressor);
    return 0;
}

static void read_file_range(struct reader *reader, uint64_t start, uint64_t end)
{
    byte_stream_release(&reader->stored);
    reader->stored.fd = reader->file.fd;
    reader->stored.pool = &reader->windows;
    reader->stored.end_offset = start;
    reader->stored.limit = end;
    reader->stored.last_read_size = 0;
}

/* Returns 1, or 0 if the input has no further file. */
static int open_next_part(struct reader *reader)
{
    if (reader->folder_fd < 0)
        return 0;

    int result = input_file_open_part(reader->folder_fd, reader->next_part++, &reader->file);
    read_file_range(reader, 0, result > 0 ? reader->file.size : 0);
    return result < 0 ? failure_context(result, "%s", reader->name) : result;
}

/* Moves reader->stream to the next record. Returns 1, or 0 at the end. */
static int find_record(struct reader *reader, struct record *header)
{
    for (;;) {
        bool is_inner = reader->stream != &reader->stored;
        int framing = frame(reader, reader->stream, 0, header);

        if (framing == FRAMED)
            return 1;
        if (framing == GARBAGE && is_inner)
            framing = failure(EBADMSG, "its compressed data does not hold records");
        if (framing == -EBADMSG)
            return damaged(reader, reader->compressed_offset);
        if (framing < 0)
            return failure_context(framing, "%s", reader->name);
        if (is_inner) {
            reader->stream = &reader->stored;
            continue;
        }
        TRY(end_stored_bytes(reader, (enum framing)framing));
        int result = open_next_part(reader);
        if (result <= 0)
            return result;
    }
}

static int interpret(struct reader *reader, const struct record *record, uint64_t offset)
{
    if (record->type < RECORD_FIRST_TOOL_TYPE || offset < reader->absorbed_until)
        return 0;
    if (reader->stored.ahead && (is_header_record(record) || record->type == RECORD_EVENT_UPDATE))
        reader->stored.ahead->pause(reader->stored.ahead);
    return header_absorb(&reader->header, record, reader->payload, reader->payload_size);
}

static int start_decompressing(struct reader *reader, const struct record *record, uint64_t offset)
{
    if (reader->stream != &reader->stored)
        return failure(EBADMSG, "a compressed record holds another");
    reader->compressed_offset = offset;
    reader->compressed_counts[record->type == RECORD_COMPRESSED2]++;
    reader->stream = &reader->decompressor.output;
    return decompressor_feed(&reader->decompressor, record);
}

int reader_next_of_any_kind(struct reader *reader, const struct record **record)
{
    for (;;) {
        struct record header = {0};
        int result = find_record(reader, &header);
        if (result <= 0)
            return result;

        struct byte_stream *stream = reader->stream;
        struct record *found = (struct record *)stream->next;
        uint64_t offset =
            stream == &reader->stored ? byte_stream_offset(stream) : reader->compressed_offset;
        bool is_compressed = header.type == RECORD_COMPRESSED || header.type == RECORD_COMPRESSED2;

        byte_stream_skip(stream, header.size + reader->payload_size);
        convert(reader, found);
        result = is_compressed ? start_decompressing(reader, found, offset)
                               : interpret(reader, found, offset);
        if (result < 0)
            return result == -EBADMSG ? damaged(reader, offset) : result;
        if (!is_compressed) {
            *record = found;
            return 1;
        }
    }
}

/* Looks ahead without consuming, so that the caller still sees every record. */
static int read_pipe_header(struct reader *reader)
{
    AUTO_FREE struct record *copy = TRY_MEMORY(mem_alloc(RECORD_MAX_SIZE));

    for (size_t ahead = 0;; ahead += copy->size + reader->payload_size) {
        reader->absorbed_until = byte_stream_offset(&reader->stored) + ahead;
        int framing = frame(reader, &reader->stored, ahead, copy);
        TRY(framing);
        if (framing != FRAMED || !is_header_record(copy))
            break;

        memcpy(copy, reader->stored.next + ahead, copy->size);
        convert(reader, copy);
        TRY(header_absorb(&reader->header, copy, reader->payload, reader->payload_size));
    }
    return 0;
}

static int read_file_header(struct reader *reader)
{
    /* The features come last, so a file that arrives through a pipe has to be kept whole. */
    if (!reader->file.is_regular)
        TRY(input_file_spool(&reader->file, reader->stored.next,
                             byte_stream_left(&reader->stored)));

    TRY(file_header_read(reader->file.fd, reader->file.size, &reader->header, &reader->layout));
    read_file_range(reader, reader->layout.data_start, reader->layout.data_end);
    return header_describe_events(&reader->header);
}

static int read_other_format(struct reader *reader, reader_converter *convert_file)
{
    struct byte_stream *stored = &reader->stored;
    struct saved_failure refusal = {0};

    failure_save(&refusal, -ENOEXEC);
    if (reader->file.is_regular)
        read_file_range(reader, 0, MIN(reader->file.size, READER_SNIFF_SIZE));
    TRY(byte_stream_fill(stored, READER_SNIFF_SIZE));

    int is_converted =
        convert_file(&reader->file, cursor_over(stored->next, byte_stream_left(stored), false));
    TRY(is_converted);
    reader->is_imported = is_converted;
    return is_converted ? read_file_header(reader) : failure_restore(&refusal);
}

static int read_header(struct reader *reader, const char *path, int fd,
                       reader_converter *convert_file)
{
    struct byte_stream *stored = &reader->stored;
    struct file_kind kind;

    TRY(input_file_open(path, fd, &reader->file, &reader->folder_fd));
    if (reader->file.is_regular)
        read_file_range(reader, 0, MIN(reader->file.size, PIPE_HEADER_SIZE));
    TRY(byte_stream_fill(stored, PIPE_HEADER_SIZE));
    int result = file_kind_detect(stored->next, byte_stream_left(stored), &kind);
    if (result == -ENOEXEC && convert_file)
        return read_other_format(reader, convert_file);
    TRY(result);
    reader->header.swapped = kind.swapped;
    reader->is_pipe_format = kind.is_pipe_format;
    if (!kind.is_pipe_format)
        return read_file_header(reader);

    if (reader->file.is_regular)
        read_file_range(reader, PIPE_HEADER_SIZE, reader->file.size);
    else
        stored->next += PIPE_HEADER_SIZE;
    return read_pipe_header(reader);
}

static ssize_t read_pipe_or_queue(struct byte_stream *stream, void *to, size_t room)
{
    struct reader *reader = CONTAINER_OF(stream, struct reader, stored);
    ssize_t size = reader->queue ? (ssize_t)record_queue_read(reader->queue, to, room)
                                 : TEMP_FAILURE_RETRY(read(reader->file.fd, to, room));
    if (!size && reader->queue && reader->queue->has_failed)
        return failure(EIO, "recording has failed");
    return size < 0 ? failure_errno("cannot read it") : size;
}

static int reader_new(const char *name, struct reader **reader)
{
    AUTO(reader) struct reader *opened = TRY_MEMORY(mem_new(struct reader));

    opened->file.fd = opened->folder_fd = -1;
    opened->stream = &opened->stored;
    opened->stored.spent_list = opened->decompressor.output.spent_list = &opened->spent_chunks;
    opened->stored.limit = opened->decompressor.output.limit = UINT64_MAX;
    opened->stored.read = read_pipe_or_queue;
    opened->stored.live_list = &opened->stored_chunks;
    opened->decompressor.output.live_list = &opened->unpacked_chunks;
    opened->name = TRY_MEMORY(mem_strdup(name));
    *reader = TAKE(opened);
    return 0;
}

int reader_open_queue(const struct header *header, struct record_queue *queue,
                      struct reader **reader)
{
    AUTO(reader) struct reader *opened = NULL;

    TRY(reader_new("the live recording", &opened));
    TRY(header_copy_events(&opened->header, header));
    for (unsigned id = 0; id < FEATURE_LIMIT; id++)
        if (header_has_feature(header, id))
            TRY(header_set_feature(&opened->header, id, header->features[id].bytes,
                                   header->features[id].size));
    header_apply_groups(&opened->header);
    opened->queue = queue;
    opened->is_pipe_format = true;
    *reader = TAKE(opened);
    return 0;
}

static int open_input(const char *path, int fd, reader_converter *convert_file,
                      struct reader **reader)
{
    AUTO(reader) struct reader *opened = NULL;
    char name[32] = "standard input";

    if (fd != STDIN_FILENO)
        snprintf(name, sizeof(name), "descriptor %d", fd);
    TRY(reader_new(path ?: name, &opened));

    int result = read_header(opened, path, fd, convert_file);
    if (result == 0 && !opened->header.events.count)
        result = failure(EBADMSG, "it describes no event, so it is cut short or damaged");
    if (result < 0)
        return failure_context(result, "%s", opened->name);
    *reader = TAKE(opened);
    return 0;
}

int reader_open_or_convert(const char *path, reader_converter *convert_file, struct reader **reader)
{
    return open_input(strcmp(path, "-") == 0 ? NULL : path, STDIN_FILENO, convert_file, reader);
}

int reader_open(const char *path, struct reader **reader)
{
    return reader_open_or_convert(path, NULL, reader);
}

int reader_open_fd(int fd, struct reader **reader)
{
    return open_input(NULL, fd, NULL, reader);
}

void reader_free(struct reader *reader)
{
    decompressor_release(&reader->decompressor);
    byte_stream_release(&reader->stored);
    chunks_free(&reader->spent_chunks);
    window_pool_release(&reader->windows);
    input_file_close(&reader->file);
    close_variable(&reader->folder_fd);
    header_release(&reader->header);
    free(reader->name);
    free(reader);
}

int reader_check_owner(const struct reader *reader)
{
    uid_t owner = reader->file.owner;

    if (reader->file.is_regular && owner != 0 && owner != geteuid())
        return failure(EPERM, "%s belongs to another user (uid %u); -f reads it anyway",
                       reader->name, owner);
    return 0;
}

bool reader_would_wait(const struct reader *reader)
{
    struct pollfd input = {.fd = reader->file.fd, .events = POLLIN};

    if (reader->file.is_regular || byte_stream_left(reader->stream))
        return false;
    return reader->queue ? record_queue_would_wait(reader->queue) : poll(&input, 1, 0) == 0;
}

void reader_progress(const struct reader *reader, uint64_t *done, uint64_t *total)
{
    *done = byte_stream_offset(&reader->stored);
    *total = reader->file.is_regular && reader->folder_fd < 0 ? reader->stored.limit : 0;
}

int reader_check_complete(const struct reader *reader)
{
    const struct file_layout *layout = &reader->layout;
    const char *name = reader->name;

    if (layout->is_unfinished)
        return failure(ENODATA,
                       "%s was never finished, as when its recorder is killed: its last moments "
                       "and its header features are missing",
                       name);
    if (layout->missing_bytes)
        return failure(ENODATA,
                       "%s is cut short: %" PRIu64
                       " bytes of records and its header features are missing",
                       name, layout->missing_bytes + reader->broken_tail_size);
    if (reader->broken_tail_size)
        return failure(ENODATA, "%s has a broken tail: its last %" PRIu64 " bytes are no record",
                       name, reader->broken_tail_size);
    if (layout->was_interrupted || (reader->is_pipe_format && reader->header.awaits_end))
        return failure(ENODATA,
                       "%s was never finished, as when its recorder is killed or the disk is full: "
                       "its last moments are missing",
                       name);
    if (layout->lacks_features)
        return failure(ENODATA, "%s is cut short: some of its header features are missing", name);
    return 0;
}

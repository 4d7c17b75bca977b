#include "format/file_header.h"

#include "base/bits.h"
#include "format/byte_order.h"
#include "format/extensions.h"

#include <inttypes.h>

#define OLD_FILE_MAGIC UINT64_C(0x454c494646524550) /* "PERFFILE" */

enum {
    SECTION_SIZE = 16,
    ATTACHMENTS_ENTRY_SIZE = 8 + SECTION_SIZE,
    HEADER_SIZE_WITHOUT_FEATURES = 72,
    FEATURE_WORDS = FEATURE_LIMIT / 64,
    HEADER_SIZE = HEADER_SIZE_WITHOUT_FEATURES + FEATURE_WORDS * 8,
    MAX_IDS_SIZE = 128 << 20,
};

struct file {
    int fd;
    uint64_t size;
    struct header *header;
};

static int name_other_format(const uint8_t *bytes, size_t size)
{
    static const struct {
        const char *magic;
        const char *description;
    } formats[] = {
        {"\x1f\x8b", "it is compressed; unpack it with gunzip"},
        {"\x28\xb5\x2f\xfd", "it is compressed; unpack it with unzstd"},
        {"\3757zXZ", "it is compressed; unpack it with unxz"},
        {"BZh", "it is compressed; unpack it with bunzip2"},
        {"\177ELF", "it is a program; to profile it, run 'perk record -- PROGRAM'"},
    };
    const char *description = size ? "it does not start with PERFILE2; 'perk record' makes one"
                                   : "it is empty; 'perk record' makes one";

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t length = strlen(formats[i].magic);
        if (size >= length && memcmp(bytes, formats[i].magic, length) == 0)
            description = formats[i].description;
    }
    return failure(ENOEXEC, "not a perf.data file: %s", description);
}

int file_kind_detect(const void *bytes, size_t size, struct file_kind *kind)
{
    struct cursor cursor = cursor_over(bytes, size, false);
    uint64_t magic = cursor_u64(&cursor);
    uint64_t header_size = cursor_u64(&cursor);

    /* The old magic is a string, so only the size that follows shows the byte order. */
    if (magic == OLD_FILE_MAGIC || magic == __builtin_bswap64(OLD_FILE_MAGIC))
        kind->swapped = header_size > UINT32_MAX;
    else if (magic == FILE_MAGIC || magic == __builtin_bswap64(FILE_MAGIC))
        kind->swapped = magic != FILE_MAGIC;
    else
        return name_other_format(bytes, size);

    if (cursor.overrun)
        return failure(EBADMSG, "it is cut short inside its header");
    kind->is_pipe_format =
        (kind->swapped ? __builtin_bswap64(header_size) : header_size) == PIPE_HEADER_SIZE;
    return 0;
}

static struct file_section take_section(struct cursor *cursor)
{
    uint64_t offset = cursor_u64(cursor);
    return (struct file_section){offset, cursor_u64(cursor)};
}

static bool is_in_file(const struct file *file, struct file_section section)
{
    return section.offset <= file->size && section.size <= file->size - section.offset;
}

/* The caller frees `*bytes`, also after a failure. */
static int read_section(const struct file *file, struct file_section section, uint64_t limit,
                        const char *what, uint8_t **bytes)
{
    if (!is_in_file(file, section))
        return failure(EBADMSG, "it is cut short or damaged: its %s would lie beyond its end",
                       what);
    if (section.size > limit)
        return failure(EFBIG, "its %s takes %" PRIu64 " bytes, more than the limit of %" PRIu64,
                       what, section.size, limit);
    *bytes = TRY_MEMORY(mem_alloc(section.size));

    ssize_t size = TEMP_FAILURE_RETRY(pread(file->fd, *bytes, section.size, (off_t)section.offset));
    if (size < 0)
        return failure_errno("cannot read its %s", what);
    return (uint64_t)size == section.size ? 0 : failure(EIO, "it shrank while it was being read");
}

static int read_ids(const struct file *file, struct file_section section, struct event *event)
{
    AUTO_FREE uint8_t *bytes = NULL;
    TRY(read_section(file, section, MAX_IDS_SIZE, "list of event ids", &bytes));

    struct cursor ids = cursor_over(bytes, section.size, file->header->swapped);
    while (cursor_left(&ids) >= sizeof(uint64_t))
        TRY(header_add_id(file->header, event, cursor_u64(&ids)));
    return 0;
}

static int read_events(const struct file *file, struct file_section section, uint64_t entry_size)
{
    uint64_t attr_size = entry_size - SECTION_SIZE;
    if (attr_size < PERF_ATTR_SIZE_VER0 || attr_size > HEADER_MAX_ATTR_SIZE)
        return failure(EBADMSG, "its header is damaged: an event cannot take %" PRIu64 " bytes",
                       entry_size);

    AUTO_FREE uint8_t *bytes = NULL;
    TRY(read_section(file, section, HEADER_MAX_EVENTS * entry_size, "list of events", &bytes));

    /* Lists of ids do not overlap, which bounds the work by the size of the file. */
    uint64_t room_for_ids = file->size;
    for (uint64_t i = 0; i < section.size / entry_size; i++) {
        uint8_t *attr = bytes + i * entry_size;
        struct cursor rest = cursor_over(attr + attr_size, SECTION_SIZE, file->header->swapped);
        struct file_section ids = take_section(&rest);
        struct event *event;

        if (__builtin_sub_overflow(room_for_ids, ids.size, &room_for_ids))
            return failure(EBADMSG, "it is cut short or damaged: its event ids do not fit in it");
        if (file->header->swapped)
            swap_attr(attr, attr_size);
        TRY(header_add_event(file->header, attr, attr_size, &event));
        if (ids.size)
            TRY(read_ids(file, ids, event));
    }
    return 0;
}

/* The bits are in longs, and a big-endian machine's may have 32 bits. Every perf sets HOSTNAME. */
static void take_feature_bits(struct cursor *cursor, uint64_t *words)
{
    struct cursor halves = *cursor;
    uint64_t from_halves[FEATURE_WORDS];

    for (size_t i = 0; i < FEATURE_WORDS; i++) {
        words[i] = cursor_u64(cursor);
        from_halves[i] = cursor_u32(&halves);
        from_halves[i] |= (uint64_t)cursor_u32(&halves) << 32;
    }
    if (!bitmap_has(words, FEATURE_HOSTNAME) && bitmap_has(from_halves, FEATURE_HOSTNAME))
        memcpy(words, from_halves, sizeof(from_halves));
}

/* Features do not overlap, so `room` bounds the work by the size of the file. */
static int read_feature(const struct file *file, unsigned id, struct cursor *table, uint64_t *room,
                        struct file_layout *layout)
{
    struct file_section section = take_section(table);
    if (table->overrun || !is_in_file(file, section) || section.size > *room) {
        layout->lacks_features = true;
        return 0;
    }
    *room -= section.size;

    AUTO_FREE uint8_t *contents = NULL;
    TRY(read_section(file, section, FEATURE_MAX_SIZE, "feature section", &contents));
    file->header->features[id] = (struct feature){TAKE(contents), section.size};
    return 0;
}

static int read_features(const struct file *file, const uint64_t *bits, struct file_layout *layout)
{
    struct file_section table = {layout->data_end, ATTACHMENTS_ENTRY_SIZE};
    for (size_t i = 0; i < FEATURE_WORDS; i++)
        table.size += (uint64_t)__builtin_popcountll(bits[i]) * SECTION_SIZE;
    table.size = MIN(table.size, file->size - table.offset);

    AUTO_FREE uint8_t *bytes = NULL;
    TRY(read_section(file, table, UINT64_MAX, "table of features", &bytes));

    struct cursor sections = cursor_over(bytes, table.size, file->header->swapped);
    uint64_t room = file->size;
    for (unsigned id = 0; id < FEATURE_LIMIT; id++) {
        if (bitmap_has(bits, id))
            TRY(read_feature(file, id, &sections, &room, layout));
    }
    if (bitmap_has(bits, FEATURE_ATTACHMENTS) || cursor_u64(&sections) != ATTACHMENTS_ENTRY_MARK)
        return 0;
    return read_feature(file, FEATURE_ATTACHMENTS, &sections, &room, layout);
}

static bool is_empty_and_finished(const struct file *file, struct file_section data)
{
    /* A table of features starts with an offset, where a record has a size in its top bytes. */
    uint64_t first_word = 0;
    if (pread(file->fd, &first_word, sizeof(first_word), (off_t)data.offset) != sizeof(first_word))
        return false;
    if (file->header->swapped)
        first_word = __builtin_bswap64(first_word);
    return first_word > data.offset && first_word <= file->size;
}

int file_header_read(int fd, uint64_t file_size, struct header *header, struct file_layout *layout)
{
    const struct file file = {fd, file_size, header};
    struct file_section fixed = {0, MIN(file_size, HEADER_SIZE)};
    AUTO_FREE uint8_t *bytes = NULL;
    TRY(read_section(&file, fixed, HEADER_SIZE, "header", &bytes));

    struct cursor cursor = cursor_over(bytes, fixed.size, header->swapped);
    uint64_t feature_bits[FEATURE_WORDS] = {0};
    cursor_u64(&cursor);
    uint64_t header_size = cursor_u64(&cursor);
    uint64_t entry_size = cursor_u64(&cursor);
    struct file_section events = take_section(&cursor);
    struct file_section data = take_section(&cursor);
    /* Once the names of tracepoints, which the tracing data also has. */
    bool was_interrupted = take_section(&cursor).offset == UNFINISHED_MARK;
    if (header_size > HEADER_SIZE_WITHOUT_FEATURES)
        take_feature_bits(&cursor, feature_bits);
    if (cursor.overrun || data.offset > file_size)
        return failure(EBADMSG, "it is cut short inside its header");

    TRY(read_events(&file, events, entry_size));

    uint64_t available = file_size - data.offset;
    *layout = (struct file_layout){
        .data_start = data.offset,
        .data_end = data.offset + MIN(data.size, available),
        .missing_bytes = data.size - MIN(data.size, available),
        .was_interrupted = was_interrupted,
        .is_unfinished = data.size == 0 && !was_interrupted && !is_empty_and_finished(&file, data),
    };
    if (layout->is_unfinished)
        layout->data_end = file_size;
    return read_features(&file, feature_bits, layout);
}

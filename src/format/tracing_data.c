#include "format/tracing_data.h"

#include "format/event_name.h"

static const char MAGIC[10] = "\027\010\104tracing";

/* Takes a line that starts with `label` and yields the rest of it, or else an overrun cursor. */
static struct cursor take_labelled_line(struct cursor *text, const char *label)
{
    const uint8_t *end = memchr(text->next, '\n', cursor_left(text));
    struct cursor line = cursor_split(text, end ? (size_t)(end - text->next) : SIZE_MAX);
    const void *start = cursor_take(&line, strlen(label));

    cursor_take(text, 1);
    line.overrun |= !start || memcmp(start, label, strlen(label)) != 0;
    return line;
}

static int take_formats(struct cursor *cursor, const char *system, struct tracing_data *data)
{
    for (uint32_t left = cursor_u32(cursor); left && !cursor->overrun; left--) {
        struct cursor text = cursor_split(cursor, cursor_u64(cursor));
        struct tracepoint_format format = {
            .system = system, .text = (const char *)text.next, .size = cursor_left(&text)};
        struct cursor name = take_labelled_line(&text, "name: ");
        struct cursor id = take_labelled_line(&text, "ID: ");

        format.name = (const char *)name.next;
        format.name_size = cursor_left(&name);
        while (cursor_left(&id))
            format.id = format.id * 10 + cursor_u8(&id) - '0';
        if (!name.overrun && !id.overrun)
            TRY(vec_push(&data->formats, format));
    }
    return 0;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(((const struct tracepoint_format *)a)->id,
                   ((const struct tracepoint_format *)b)->id);
}

/* The size that the data begins with is the recorder's, and a kernel may be wider than that. */
static void find_long_size(struct cursor header_page, uint8_t *long_size)
{
    static const char COMMIT[] = " commit;\toffset:8;\tsize:";
    const uint8_t *found =
        memmem(header_page.next, cursor_left(&header_page), COMMIT, strlen(COMMIT));
    if (!found)
        return;

    cursor_take(&header_page, (size_t)(found - header_page.next) + strlen(COMMIT));
    uint8_t digit = cursor_u8(&header_page);
    if (digit == '4' || digit == '8')
        *long_size = digit - '0';
}

int tracing_data_parse(const void *bytes, size_t size, struct tracing_data *data)
{
    struct cursor cursor = cursor_over(bytes, size, false);
    const void *magic = cursor_take(&cursor, sizeof(MAGIC));

    *data = (struct tracing_data){.kernel_strings = cursor_over(NULL, 0, false)};
    if (!magic || memcmp(magic, MAGIC, sizeof(MAGIC)) != 0)
        return 0;
    cursor_string(&cursor); /* the version */
    bool is_big_endian = cursor_u8(&cursor);
    data->swapped = cursor.swap = is_big_endian != (BYTE_ORDER == BIG_ENDIAN);
    data->long_size = cursor_u8(&cursor) == 4 ? 4 : 8;
    cursor_u32(&cursor); /* the page size */

    /* header_page and header_event describe ftrace's own ring. */
    cursor_string(&cursor);
    find_long_size(cursor_split(&cursor, cursor_u64(&cursor)), &data->long_size);
    cursor_string(&cursor);
    cursor_take(&cursor, cursor_u64(&cursor));
    TRY(take_formats(&cursor, "ftrace", data));
    for (uint32_t left = cursor_u32(&cursor); left && !cursor.overrun; left--)
        TRY(take_formats(&cursor, cursor_string(&cursor), data));
    vec_sort(&data->formats, compare_ids);

    cursor_take(&cursor, cursor_u32(&cursor)); /* kallsyms, which perf leaves empty */
    data->kernel_strings = cursor_split(&cursor, cursor_u32(&cursor));
    return 0;
}

void tracing_data_release(struct tracing_data *data)
{
    vec_release(&data->formats);
}

int tracing_data_index_strings(const struct tracing_data *data, struct arena *arena,
                               struct map *strings)
{
    const struct cursor *list = &data->kernel_strings;
    char *rest = TRY_MEMORY(arena_strndup(arena, (const char *)list->next, cursor_left(list)));

    for (char *line; (line = strtok_r(rest, "\n", &rest));) {
        uint64_t address = strtoull(line, &line, 16);
        if (!starts_with(line, " : \"") || !ends_with(line + 4, "\""))
            continue;
        line[strlen(line) - (ends_with(line, "\\n\"") ? 3 : 1)] = '\0';
        TRY(map_put_pointer(strings, address, line + 4));
    }
    return 0;
}

const struct tracepoint_format *tracing_data_find(const struct tracing_data *data,
                                                  const struct event *event)
{
    struct tracepoint_format wanted = {.id = event->attr.config};

    if (event->attr.type != PERF_TYPE_TRACEPOINT || !data->formats.count)
        return NULL;
    return bsearch(&wanted, data->formats.items, data->formats.count, sizeof(wanted), compare_ids);
}

int header_name_tracepoints(struct header *header)
{
    const struct feature *feature = &header->features[FEATURE_TRACING_DATA];
    CLEANUP(tracing_data_release) struct tracing_data data;

    TRY(tracing_data_parse(feature->bytes, feature->size, &data));
    vec_each(event, &header->events) {
        const struct tracepoint_format *format = tracing_data_find(&data, *event);
        if (!format || ((*event)->name && strcmp((*event)->name, UNKNOWN_TRACEPOINT_NAME) != 0))
            continue;

        AUTO_FREE char *name =
            mem_printf("%s:%.*s", format->system, (int)format->name_size, format->name);
        TRY(name ? event_set_name(*event, name) : -ENOMEM);
    }
    return 0;
}

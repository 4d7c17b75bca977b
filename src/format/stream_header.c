/* Turns a header into the records that stand for it in a stream, each small enough to be one. */
#include "format/encode.h"
#include "format/extensions.h"
#include "format/writer.h"

enum {
    LARGEST_BODY = (RECORD_MAX_SIZE & ~7) - sizeof(struct record),
    LARGEST_FEATURE = RECORD_MAX_SIZE - sizeof(struct record) - sizeof(uint64_t),
    LARGEST_PART = LARGEST_BODY - sizeof(struct feature_part),
    LONGEST_NAME = LARGEST_BODY - 3 * sizeof(uint64_t),
};

/* Older perfs look for the ids after an attr of their own size, whatever size it gives. */
static uint32_t attr_size_of(const struct event *event)
{
    return MAX(written_attr_size(event), PERF_ATTR_SIZE_VER7);
}

static size_t ids_per_record(const struct event *event)
{
    return (LARGEST_BODY - attr_size_of(event)) / sizeof(uint64_t);
}

static void add_attr(struct text *out, const struct event *event, size_t first_id, uint16_t misc)
{
    size_t count = MIN(event->ids.count - first_id, ids_per_record(event));
    size_t start = begin_record(out, RECORD_ATTR, misc);

    encode_attr(out, event, attr_size_of(event));
    for (size_t i = 0; i < count; i++)
        encode_u64(out, event->ids.items[first_id + i]);
    end_record(out, start);
}

/*
 * perf takes each further ATTR record for an event of its own, and so still finds every id. They
 * come after all the first ones, since features refer to events by position.
 */
static void add_events(struct text *out, const struct header *header, size_t first)
{
    for (size_t i = first; i < header->events.count; i++)
        add_attr(out, header->events.items[i], 0, 0);

    for (size_t i = first; i < header->events.count; i++) {
        const struct event *event = header->events.items[i];
        size_t step = ids_per_record(event) - 1;
        for (size_t id = step; id + 1 < event->ids.count; id += step)
            add_attr(out, event, id, MISC_ATTR_CONTINUES);
    }
}

/* For perf, when FEATURE_EVENT_DESC is too large for it. */
static void add_names(struct text *out, const struct header *header)
{
    vec_each(each, &header->events) {
        const struct event *event = *each;
        for (size_t id = 0; id < event->ids.count; id += ids_per_record(event) - 1) {
            size_t start = begin_record(out, RECORD_EVENT_UPDATE, 0);
            encode_u64(out, EVENT_UPDATE_NAME);
            encode_u64(out, event->ids.items[id]);
            text_add_bytes(out, event->name, strnlen(event->name, LONGEST_NAME));
            text_add_char(out, '\0');
            end_record(out, start);
        }
    }
}

static void add_whole_feature(struct text *out, unsigned id, struct feature feature)
{
    size_t start = begin_record(out, RECORD_FEATURE, MISC_END_FOLLOWS);

    encode_u64(out, id);
    text_add_bytes(out, feature.bytes, feature.size);
    end_record(out, start);
}

static void add_parts(struct text *out, unsigned id, struct feature feature)
{
    struct feature_part part = {FEATURE_PART_MARK, id, .total_size = feature.size};

    do {
        size_t start = begin_record(out, RECORD_EVENT_TYPE, 0);
        part.size = MIN(feature.size - part.offset, LARGEST_PART);
        text_add_bytes(out, &part, sizeof(part));
        text_add_bytes(out, (const char *)feature.bytes + part.offset, part.size);
        end_record(out, start);
        part.offset += part.size;
    } while (part.offset < feature.size);
}

static void add_tracing_data(struct text *out, struct feature feature)
{
    size_t padded_size = align_up(feature.size, sizeof(uint64_t));
    size_t start = begin_record(out, RECORD_TRACING_DATA, 0);

    encode_u32(out, padded_size);
    encode_u32(out, 0);
    end_record(out, start);
    text_add_bytes(out, feature.bytes, feature.size);
    text_add_repeated(out, 0, padded_size - feature.size);
}

/* An entry lacks only its type to be a record. */
static void add_build_ids(struct text *out, struct feature feature)
{
    struct cursor entries = cursor_over(feature.bytes, feature.size, false);

    for (const struct record *entry; (entry = cursor_take(&entries, sizeof(*entry)));) {
        if (!cursor_take(&entries, record_body_size(entry)))
            break;
        size_t start = begin_record(out, RECORD_BUILD_ID, entry->misc);
        text_add_bytes(out, entry->body, record_body_size(entry));
        end_record(out, start);
    }
}

static void add_feature(struct text *out, const struct header *header, unsigned id,
                        const struct notifier *notifier)
{
    struct feature feature = header->features[id];

    if (id == FEATURE_BUILD_ID) {
        add_build_ids(out, feature);
    } else if (id == FEATURE_TRACING_DATA) {
        add_tracing_data(out, feature);
    } else if (id == 0 || id >= FEATURE_FIRST_UNKNOWN || (!feature.size && !feature_is_flag(id))) {
        add_parts(out, id, feature); /* perf stops at a feature that is unknown or empty */
    } else if (feature.size <= LARGEST_FEATURE) {
        add_whole_feature(out, id, feature);
    } else {
        add_parts(out, id, feature);
        if (id == FEATURE_EVENT_DESC)
            add_names(out, header);
        else
            notify(notifier, "%s (%zu bytes) goes in several records; perk reads it, perf skips it",
                   id == FEATURE_CMDLINE ? "the command line" : "a header feature", feature.size);
    }
}

static void add_if_changed(struct stream_header *stream, const struct header *header, unsigned id,
                           const struct notifier *notifier, struct text *out)
{
    if (!header_has_feature(header, id))
        return;

    uint64_t hash = hash_bytes(header->features[id].bytes, header->features[id].size) | 1;
    if (hash != stream->sent_features[id])
        add_feature(out, header, id, notifier);
    stream->sent_features[id] = hash;
}

void stream_header_encode(struct stream_header *stream, const struct header *header,
                          const struct notifier *notifier, struct text *out)
{
    if (!stream->has_begun) {
        encode_u64(out, FILE_MAGIC);
        encode_u64(out, PIPE_HEADER_SIZE);
    }
    add_events(out, header, stream->sent_events);
    for (unsigned id = 0; id < FEATURE_LIMIT; id++) {
        if (id != FEATURE_TRACING_DATA && id != FEATURE_BUILD_ID)
            add_if_changed(stream, header, id, notifier, out);
    }
    /* `report --group` makes up its group at this empty feature, which perf 7.2 warns of. */
    if (!stream->has_begun && header->events.count > 1 &&
        !header_has_feature(header, FEATURE_GROUP_DESC))
        add_whole_feature(out, FEATURE_FIRST_UNKNOWN, (struct feature){0});
    add_if_changed(stream, header, FEATURE_TRACING_DATA, notifier, out);
    add_if_changed(stream, header, FEATURE_BUILD_ID, notifier, out);
    stream->sent_events = header->events.count;
    stream->has_begun = true;
}

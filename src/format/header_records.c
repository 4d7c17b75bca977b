#include "format/header_records.h"

#include "format/extensions.h"
#include "format/side_band.h"
#include "format/tracing_data.h"

static int apply_event_descriptions(struct header *header)
{
    struct cursor cursor = header_feature(header, FEATURE_EVENT_DESC);
    uint32_t count = cursor_u32(&cursor);
    uint32_t attr_size = cursor_u32(&cursor);

    for (uint32_t i = 0; i < count && i < header->events.count; i++) {
        cursor_take(&cursor, attr_size);
        uint32_t id_count = cursor_u32(&cursor);
        const char *name = feature_string(&cursor);
        cursor_take_array(&cursor, id_count, sizeof(uint64_t));
        if (cursor.overrun)
            break;
        if (*name)
            TRY(event_set_name(header->events.items[i], name));
    }
    return 0;
}

void header_apply_groups(struct header *header)
{
    struct cursor cursor = header_feature(header, FEATURE_GROUP_DESC);
    uint32_t count = cursor_u32(&cursor);

    for (uint64_t group = 0, first_free = 0; group < count; group++) {
        feature_string(&cursor);
        uint32_t leader = cursor_u32(&cursor);
        uint64_t end = (uint64_t)leader + cursor_u32(&cursor);
        if (cursor.overrun || leader < first_free || end > header->events.count)
            break;
        for (first_free = leader; first_free < end; first_free++)
            header->events.items[first_free]->leader = leader;
    }
}

int header_describe_events(struct header *header)
{
    TRY(apply_event_descriptions(header));
    header_apply_groups(header);
    TRY(header_name_tracepoints(header));
    vec_each(event, &header->events)
        if (!(*event)->name)
            TRY(event_set_usual_name(*event));
    return 0;
}

static int absorb_attr(struct header *header, struct cursor *body, uint16_t misc)
{
    struct cursor peek = *body;
    cursor_u32(&peek);
    uint32_t size = cursor_u32(&peek) ?: PERF_ATTR_SIZE_VER0;
    const void *attr = cursor_take(body, size);
    if (!attr || size < PERF_ATTR_SIZE_VER0)
        return failure(EBADMSG, "an ATTR record does not hold the %u bytes of its attr", size);

    peek = *body;
    struct event *event =
        misc & MISC_ATTR_CONTINUES ? header_event_by_id(header, cursor_u64(&peek)) : NULL;
    if (!event)
        TRY(header_add_event(header, attr, size, &event));
    while (cursor_left(body) >= sizeof(uint64_t))
        TRY(header_add_id(header, event, cursor_u64(body)));
    return event->name ? 0 : event_set_usual_name(event);
}

static int adopt_feature(struct header *header, unsigned id, const void *bytes, size_t size)
{
    TRY(header_set_feature(header, id, bytes, size));
    return id == FEATURE_EVENT_DESC || id == FEATURE_GROUP_DESC ? header_describe_events(header)
                                                                : 0;
}

static int absorb_feature(struct header *header, struct cursor *body)
{
    /* The last record is empty and has the number after the last feature that its writer knew. */
    uint64_t id = cursor_u64(body);
    if (body->overrun || id >= FEATURE_LIMIT || (cursor_left(body) == 0 && !feature_is_flag(id)))
        return 0;
    return adopt_feature(header, (unsigned)id, body->next, cursor_left(body));
}

static int absorb_feature_part(struct header *header, struct cursor *body)
{
    struct feature *incoming = &header->incoming;
    body->swap = header->swapped; /* only the first word of the record has been converted */
    uint32_t id = cursor_u32(body);
    uint32_t size = cursor_u32(body);
    uint32_t offset = cursor_u32(body);
    uint32_t total_size = cursor_u32(body);
    const void *bytes = cursor_take(body, size);
    uint64_t end = (uint64_t)offset + size;
    if (!bytes || id >= FEATURE_LIMIT || (offset && offset != incoming->size) || end > total_size)
        return failure(EBADMSG, "a part of a header feature does not follow the one before it");

    char *grown = TRY_MEMORY(mem_resize(incoming->bytes, end + 1, 1));
    memcpy(grown + offset, bytes, size);
    *incoming = (struct feature){grown, end};
    return end == total_size ? adopt_feature(header, id, grown, end) : 0;
}

static int absorb_event_update(struct header *header, struct cursor *body)
{
    uint64_t kind = cursor_u64(body);
    struct event *event = header_event_by_id(header, cursor_u64(body));
    const char *name = cursor_string(body);

    return kind == EVENT_UPDATE_NAME && event && *name ? event_set_name(event, name) : 0;
}

bool is_header_record(const struct record *record)
{
    return record->type == RECORD_ATTR || record->type == RECORD_FEATURE ||
           record->type == RECORD_EVENT_TYPE || record->type == RECORD_TRACING_DATA;
}

int header_absorb(struct header *header, const struct record *record, const void *payload,
                  size_t payload_size)
{
    struct cursor body = cursor_over(record->body, record_body_size(record), false);

    switch (record->type) {
    case RECORD_ATTR:
        return absorb_attr(header, &body, record->misc);
    case RECORD_FEATURE:
        header->awaits_end |= record->misc & MISC_END_FOLLOWS;
        return absorb_feature(header, &body);
    case RECORD_EVENT_TYPE: {
        uint64_t mark = cursor_u64(&body);
        header->partial |= mark == PARTIAL_MARK ? record->misc : 0;
        header->awaits_end &= mark != STREAM_END_MARK;
        return mark == FEATURE_PART_MARK ? absorb_feature_part(header, &body) : 0;
    }
    case RECORD_EVENT_UPDATE:
        return absorb_event_update(header, &body);
    case RECORD_TRACING_DATA:
        TRY(header_set_feature(header, FEATURE_TRACING_DATA, payload, payload_size));
        return header_name_tracepoints(header);
    default:
        return 0;
    }
}

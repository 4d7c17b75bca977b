#include "format/header.h"

void header_release(struct header *header)
{
    vec_each(event, &header->events)
        event_free(*event);
    vec_release(&header->events);
    vec_each(whole, &header->wholes)
        event_free(*whole);
    vec_release(&header->wholes);
    map_release(&header->events_by_id);
    vec_release(&header->events_from_first_id);
    for (unsigned id = 0; id < FEATURE_LIMIT; id++)
        free(TAKE(header->features[id].bytes));
    free(TAKE(header->incoming.bytes));
}

int header_add_event(struct header *header, const void *attr, size_t attr_size,
                     struct event **event)
{
    if (header->events.count == HEADER_MAX_EVENTS)
        return failure(E2BIG, "more than the limit of %d events", HEADER_MAX_EVENTS);

    struct event *added;
    TRY(vec_reserve(&header->events, 1));
    TRY(event_new(attr, attr_size, &added));
    added->index = added->leader = (uint32_t)header->events.count;
    header->events.items[header->events.count++] = added;
    if (event)
        *event = added;
    return 0;
}

int header_add_id(struct header *header, struct event *event, uint64_t id)
{
    if (header_event_by_id(header, id) == event)
        return 0;
    TRY(vec_push(&event->ids, id));
    if (!header->events_by_id.count)
        header->first_id = id;
    TRY(map_put_pointer(&header->events_by_id, id, event));

    uint64_t distance = id - header->first_id;
    if (distance > UINT16_MAX)
        return 0;
    while (header->events_from_first_id.count <= distance)
        TRY(vec_push(&header->events_from_first_id, NULL));
    header->events_from_first_id.items[distance] = event;
    return 0;
}

int header_copy_events(struct header *header, const struct header *from)
{
    vec_each(each, &from->events) {
        const struct event *original = *each;
        struct event *copy;

        TRY(header_add_event(header, original->stored_attr, original->attr.size, &copy));
        TRY(event_set_name(copy, original->name));
        vec_each(id, &original->ids)
            TRY(header_add_id(header, copy, *id));
    }
    return 0;
}

int header_set_feature(struct header *header, unsigned id, const void *bytes, size_t size)
{
    void *copy = TRY_MEMORY(mem_copy(bytes, size));
    free(header->features[id].bytes);
    header->features[id] = (struct feature){copy, size};
    return 0;
}

struct numa_node feature_numa_node(struct cursor *cursor)
{
    uint32_t number = cursor_u32(cursor);

    cursor_take(cursor, 2 * sizeof(uint64_t)); /* its memory */
    return (struct numa_node){number, feature_string(cursor)};
}

const char *feature_string(struct cursor *cursor)
{
    struct cursor padded = cursor_split(cursor, cursor_u32(cursor));
    return cursor_string(&padded);
}

const char *header_string(const struct header *header, unsigned id)
{
    struct cursor cursor = header_feature(header, id);
    return feature_string(&cursor);
}

const char *header_group_name(const struct header *header, const struct event *leader)
{
    struct cursor cursor = header_feature(header, FEATURE_GROUP_DESC);

    for (uint32_t left = cursor_u32(&cursor); left && cursor_left(&cursor); left--) {
        const char *name = feature_string(&cursor);
        uint32_t leader_index = cursor_u32(&cursor);
        cursor_u32(&cursor);
        if (leader_index == leader->index && strcmp(name, "{anon_group}") != 0)
            return name;
    }
    return "anon group";
}

bool header_wall_clock_offset(const struct header *header, uint64_t *offset)
{
    struct cursor clock = header_feature(header, FEATURE_CLOCK_DATA);

    cursor_u64(&clock); /* a version, and the clock's id */
    uint64_t wall = cursor_u64(&clock);
    uint64_t own = cursor_u64(&clock);
    *offset = clock.overrun ? 0 : wall - own;
    return !clock.overrun;
}

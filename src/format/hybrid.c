#include "format/hybrid.h"

#include "format/event_name.h"

#include <stdio.h>

enum {
    MOST_PMUS = 1024, /* to look through for each event */
};

static bool is_core_pmu(const struct header *header, const char *name)
{
    struct cursor cores = header_feature(header, FEATURE_HYBRID_TOPOLOGY);

    for (uint32_t i = 0, count = cursor_u32(&cores); *name && i < MIN(count, MOST_PMUS); i++) {
        if (strcmp(feature_string(&cores), name) == 0)
            return true;
        feature_string(&cores); /* its CPUs */
    }
    /* perf 6.1 lists only Intel's there. */
    return strcmp(name, "cpu_core") == 0 || strcmp(name, "cpu_atom") == 0 ||
           strcmp(name, "cpu_lowpower") == 0 || starts_with(name, "armv") ||
           (starts_with(name, "apple_") && ends_with(name, "_pmu"));
}

/* The name may not say: a name= term replaces it, and older perfs left it as it was typed. */
static const char *find_core(const struct header *header, const struct event *event, char *room)
{
    struct cursor pmus = header_feature(header, FEATURE_PMU_MAPPINGS);
    uint32_t type = attr_is_generic(&event->attr) ? event->attr.config >> 32 : event->attr.type;

    snprintf(room, EVENT_NAME_ROOM, "%.*s", (int)strcspn(event->name, "/"), event->name);
    if (strchr(event->name, '/') && is_core_pmu(header, room))
        return room;
    if (type < PERF_TYPE_RAW)
        return NULL;
    for (uint32_t i = 0, count = cursor_u32(&pmus); i < MIN(count, MOST_PMUS); i++) {
        bool is_its_pmu = cursor_u32(&pmus) == type;
        const char *name = feature_string(&pmus);
        if (is_its_pmu && *name)
            return attr_is_generic(&event->attr) || is_core_pmu(header, name) ? name : NULL;
    }
    snprintf(room, EVENT_NAME_ROOM, "pmu%u", type);
    return attr_is_generic(&event->attr) ? room : NULL;
}

/* perf 6.1 has the modifiers before the slash. */
const char *event_name_without_pmu(const char *name, const char *pmu, char room[EVENT_NAME_ROOM])
{
    const char *body = strchr(name, '/'), *end = strrchr(name, '/');

    if (!body || end <= body + 1 || name + strlen(pmu) != body || !starts_with(name, pmu) ||
        strlen(name) + sizeof("cpu") > EVENT_NAME_ROOM)
        return name;

    const char *modifiers = end + 1 + (end[1] == ':');
    int size = (int)(end - ++body), word = (int)strcspn(body, ",=/");
    if (body[word] == '=')
        snprintf(room, EVENT_NAME_ROOM, "cpu/%.*s/%s", size, body, modifiers);
    else if (body[word] == ',')
        snprintf(room, EVENT_NAME_ROOM, "%.*s/%.*s/%s", word, body, size - word - 1,
                 body + word + 1, modifiers);
    else
        snprintf(room, EVENT_NAME_ROOM, "%.*s%s%s", size, body,
                 *modifiers && !memchr(body, ':', (size_t)size) ? ":" : "", modifiers);
    return room;
}

static size_t size_without_modifiers(const char *name)
{
    size_t size = strlen(name);

    while (size && strchr("behkpuDGHIPRSWX", name[size - 1]))
        size--;
    return size && strchr(":/", name[size - 1]) ? size - (name[size - 1] == ':') : strlen(name);
}

/* It gets the attr that a CPU with one kind of core would have, where the name tells it. */
static int add_whole(struct header *header, struct event *first, const char *name)
{
    struct perf_event_attr attr = first->attr;
    size_t size = size_without_modifiers(name);

    attr.config = attr_is_generic(&attr) ? (uint32_t)attr.config : attr.config;
    for (const struct generic_event *each = generic_events; !each->type && each->name; each++) {
        if ((size == strlen(each->name) && starts_with(name, each->name)) ||
            (each->alias && size == strlen(each->alias) && starts_with(name, each->alias))) {
            attr.type = each->type;
            attr.config = each->config;
        }
    }
    TRY(vec_reserve(&header->wholes, 1));
    TRY(event_new(&attr, sizeof(attr), &first->whole));
    first->shown = header->wholes.items[header->wholes.count++] = first->whole;
    first->whole->index = first->index;
    first->whole->leader = first->leader;
    return event_set_name(first->whole, name);
}

/*
 * Names decide, since each kind has its own codes. A group's modifiers are not in its members'
 * names, so the levels come from the attr. An event may have been asked for twice, so the nth of
 * one kind goes with the nth of another.
 */
int header_join_cores(struct header *header)
{
    CLEANUP(map_release) struct map counts = {0};
    CLEANUP(map_release) struct map firsts = {0};
    char room[EVENT_NAME_ROOM];

    vec_each(each, &header->events) {
        struct event *event = *each;
        const char *core = find_core(header, event, room);
        if (!core)
            continue;
        event->core = TRY_MEMORY(mem_strdup(core));

        const char *name = event_name_without_pmu(event->name, event->core, room);
        uint64_t key = hash_mix(hash_bytes(name, size_without_modifiers(name)),
                                2U * event->attr.exclude_user + event->attr.exclude_kernel);
        uint64_t key_on_core = hash_mix(key, hash_bytes(event->core, strlen(event->core)));
        uint64_t nth = map_get(&counts, key_on_core) + 1;
        struct event *first = map_get_pointer(&firsts, hash_mix(key, nth)) ?: event;

        TRY(map_put(&counts, key_on_core, nth));
        TRY(map_put_pointer(&firsts, hash_mix(key, nth), first));
        if (first != event && first->whole == first)
            TRY(add_whole(header, first, event_name_without_pmu(first->name, first->core, room)));
        event->shown = event->whole = first->whole;
    }
    return 0;
}

static bool starts_name(const char *start, const char *name)
{
    return starts_with(name, start) && strchr(":/", name[strlen(start)]);
}

enum name_fit event_name_fit(const char *name, const char *core, const char *typed)
{
    char rooms[2][EVENT_NAME_ROOM];

    if (strcmp(name, typed) == 0)
        return FIT_EXACT;
    return starts_name(typed, name) ||
                   starts_name(event_name_without_pmu(typed, core ?: "cpu", rooms[0]),
                               event_name_without_pmu(name, core ?: "cpu", rooms[1]))
               ? FIT_LOOSE
               : FIT_NONE;
}

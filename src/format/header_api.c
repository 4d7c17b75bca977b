#include "format/header_api.h"

#include "format/attribution.h"
#include "format/header_records.h"
#include "format/sample_api.h"
#include "format/side_band.h"

int header_find_event(const struct header *header, size_t index, const struct event **event)
{
    if (index >= header->events.count)
        return failure(ENOENT, "there is no event %zu among %zu", index, header->events.count);
    *event = header->events.items[index];
    return 0;
}

int attr_check(const struct perf_event_attr *attr)
{
    if (attr->size < PERF_ATTR_SIZE_VER0 || attr->size > HEADER_MAX_ATTR_SIZE)
        return failure(EINVAL, "the size member of an attr must be set to its sizeof");
    return 0;
}

int header_add_named_event(struct header *header, const struct perf_event_attr *attr,
                           const char *name, struct event **event)
{
    TRY(attr_check(attr));
    TRY(header_add_event(header, attr, attr->size, event));
    int result = name ? event_set_name(*event, name) : event_set_usual_name(*event);
    if (result < 0)
        event_free(header->events.items[--header->events.count]);
    return result;
}

int record_export(const struct record *record, struct text *room,
                  const struct perf_event_header **exported)
{
    const void *bytes = record;

    if (UNLIKELY((uintptr_t)bytes % sizeof(uint64_t))) {
        room->size = 0;
        text_add_bytes(room, record, record->size);
        TRY(text_status(room));
        bytes = room->bytes;
    }
    *exported = bytes;
    return 0;
}

int header_parse_record(const struct header *header, const struct record *record,
                        struct sample *sample)
{
    const struct event *event = record_is_from_kernel(record) ? record_event(header, record) : NULL;
    if (!event)
        return failure(ENOENT, "a record of type %u belongs to no event", record->type);
    return record->type == PERF_RECORD_SAMPLE ? sample_parse(event, record, sample)
                                              : sample_parse_trailer(event, record, sample);
}

int record_import(const struct header *header, const struct perf_event_header *theirs,
                  const struct record **record)
{
    const struct record *given = *record = (const void *)theirs;

    if (!record_is_plausible(given))
        return failure(EINVAL, "no record has type %u and size %u", given->type, given->size);
    if (is_header_record(given) || given->type == RECORD_COMPRESSED ||
        given->type == RECORD_COMPRESSED2)
        return failure(EINVAL, "only the library makes %s records", record_type_name(given->type));
    if (record_is_from_kernel(given) &&
        (header_parse_record(header, given, &(struct sample){0}) == -EBADMSG ||
         side_band_check(given) < 0))
        return -EINVAL;
    return 0;
}

size_t perk_header_event_count(const struct perk_header *header)
{
    return header_import(header)->events.count;
}

const char *perk_header_event_name(const struct perk_header *header, size_t event)
{
    const struct event *found;
    return header_find_event(header_import(header), event, &found) < 0 ? NULL : found->name;
}

int perk_header_get_attr(const struct perk_header *header, size_t event,
                         struct perf_event_attr *attr, size_t size)
{
    const struct event *found;

    TRY(header_find_event(header_import(header), event, &found));
    if (size < PERF_ATTR_SIZE_VER0)
        return failure(EINVAL, "an attr has at least %d bytes", PERF_ATTR_SIZE_VER0);
    uint32_t shared = MIN(size, found->attr.size);
    memset(attr, 0, size);
    memcpy(attr, found->stored_attr, shared);
    attr->size = shared;
    return 0;
}

size_t perk_header_event_ids(const struct perk_header *header, size_t event, const uint64_t **ids)
{
    const struct event *found;

    *ids = NULL;
    if (header_find_event(header_import(header), event, &found) < 0)
        return 0;
    *ids = found->ids.items;
    return found->ids.count;
}

const void *perk_header_feature(const struct perk_header *header, unsigned feature, size_t *size)
{
    struct feature found =
        feature < FEATURE_LIMIT ? header_import(header)->features[feature] : (struct feature){0};
    if (size)
        *size = found.size;
    return found.bytes;
}

bool feature_is_one_string(unsigned feature)
{
    return (feature >= PERK_FEATURE_HOSTNAME && feature <= PERK_FEATURE_ARCH) ||
           feature == PERK_FEATURE_CPUDESC || feature == PERK_FEATURE_CPUID;
}

const char *perk_header_string(const struct perk_header *header, unsigned feature)
{
    return feature_is_one_string(feature) && perk_header_feature(header, feature, NULL)
               ? header_string(header_import(header), feature)
               : NULL;
}

int perk_header_is_swapped(const struct perk_header *header)
{
    return header_import(header)->swapped;
}

int perk_header_parse(const struct perk_header *header, const struct perf_event_header *record,
                      struct perk_sample *sample)
{
    struct sample parsed = {0};

    if (record->size < sizeof(*record))
        return failure(EINVAL, "no record has a size of %u", record->size);
    TRY(header_parse_record(header_import(header), (const void *)record, &parsed));
    return sample_export(&parsed, sample);
}

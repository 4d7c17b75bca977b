#include "format/side_band.h"
#include "symbols/build_id.h"
#include "views/inspect/inspect.h"

struct listed_binary {
    bool is_sampled;
    struct build_id build_id; /* this and the path are the key */
    char path[];
};

struct lister {
    struct view view;
    struct intern_table binaries; /* in the order that they were met */
    struct map sampled;           /* the binaries of the session that are marked already */
};

static void lister_release(struct lister *lister)
{
    intern_release(&lister->binaries);
    map_release(&lister->sampled);
}

static int add_binary(struct lister *lister, struct build_id build_id, const char *path,
                      bool is_sampled)
{
    size_t size = sizeof(build_id) + strlen(path);
    AUTO_FREE struct listed_binary *wanted = mem_zeroed(1, sizeof(*wanted) + size);
    if (!wanted)
        return -ENOMEM;

    wanted->build_id.size = build_id.size;
    memcpy(wanted->build_id.bytes, build_id.bytes, build_id.size);
    memcpy(wanted->path, path, strlen(path) + 1);
    struct listed_binary *binary = intern(&lister->binaries, &wanted->build_id, size);
    if (!binary)
        return -ENOMEM;
    binary->is_sampled |= is_sampled;
    return 0;
}

static int add_entries(struct lister *lister, struct cursor entries)
{
    for (struct build_id_record entry; build_id_record_take(&entries, &entry);) {
        struct build_id build_id = {entry.build_id_size};
        memcpy(build_id.bytes, entry.build_id, entry.build_id_size);
        TRY(add_binary(lister, build_id, entry.path, false));
    }
    return 0;
}

static int see_record(struct view *view, const struct record *record, uint64_t offset)
{
    (void)offset;
    if (record->type != RECORD_BUILD_ID)
        return 0;
    return add_entries(CONTAINER_OF(view, struct lister, view),
                       cursor_over(record, record->size, false));
}

static int mark_sampled(struct view *view, const struct delivery_group *group)
{
    struct lister *lister = CONTAINER_OF(view, struct lister, view);

    for (size_t i = 0; i < group->count; i++) {
        const struct location *location = group->items[i].ip.location;
        const struct binary *binary = location->key.binary;
        if (location_is_unmapped(location) || map_get(&lister->sampled, (uintptr_t)binary))
            continue;
        TRY(map_put(&lister->sampled, (uintptr_t)binary, true));
        TRY(add_binary(lister, binary_spec(binary)->build_id, binary_spec(binary)->path, true));
    }
    return 0;
}

/* When mappings carry their ids, the feature has only those of the kernel and the vDSO. */
static bool records_can_hold_ids(const struct header *header)
{
    vec_each(event, &header->events)
        if ((*event)->attr.build_id)
            return true;
    return !header_has_feature(header, FEATURE_BUILD_ID);
}

int inspect_build_ids(struct session *session, bool only_sampled, const struct sink *sink)
{
    const struct header *header = session_header(session);
    CLEANUP(lister_release)
    struct lister lister = {{.deliver = mark_sampled, .see_stored = see_record, .needs_ips = true}};
    AUTO_TEXT struct text text = {0};

    intern_init(&lister.binaries, offsetof(struct listed_binary, build_id));
    TRY(add_entries(&lister, header_feature(header, FEATURE_BUILD_ID)));

    if (only_sampled || session_options(session)->is_strict || records_can_hold_ids(header))
        TRY(session_run(session, &lister.view));

    for (uint32_t id = 0; id < intern_count(&lister.binaries); id++) {
        const struct listed_binary *binary = intern_at(&lister.binaries, id);
        if (only_sampled && !binary->is_sampled)
            continue;
        text_printf(&text, "%-40s ", build_id_text(&binary->build_id).digits);
        text_add_name(&text, binary->path);
        text_add_char(&text, '\n');
    }
    return sink_flush(sink, &text);
}

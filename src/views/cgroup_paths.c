#include "views/cgroup_paths.h"

#include "base/cursor.h"

int cgroup_paths_note(struct map *paths, struct arena *strings, const struct record *record)
{
    struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);
    uint64_t id = cursor_u64(&body);
    const char *path = cursor_string(&body);

    if (body.overrun || map_get(paths, id))
        return 0;
    return map_put_pointer(paths, id, TRY_MEMORY(arena_strdup(strings, path)));
}

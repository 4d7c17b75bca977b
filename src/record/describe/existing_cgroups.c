#include "kernel/sysfs.h"
#include "record/describe/existing.h"

#include <fcntl.h>
#include <limits.h>

/* A cgroup's id is its file handle. Returns 0 if it has gone. */
static uint64_t id_of(const char *path)
{
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + sizeof(uint64_t)];
    } found = {.handle.handle_bytes = sizeof(uint64_t)};
    int mount;

    if (name_to_handle_at(AT_FDCWD, path, &found.handle, &mount, 0) < 0)
        return 0;
    return load_u64(found.room + offsetof(struct file_handle, f_handle));
}

int existing_encode_cgroups(struct text *out, const struct header *header)
{
    AUTO_NAMES struct names paths = {0};
    char mount[PATH_MAX];

    TRY(target_find_cgroup_mount(mount));
    TRY(names_add(&paths, mem_strdup(mount)));
    for (size_t i = 0; i < paths.list.count; i++) {
        AUTO_NAMES struct names children = {0};
        const char *path = paths.list.items[i];
        uint64_t id = id_of(path);

        if (id)
            encode_cgroup(out, header->events.items[0], id, i ? path + strlen(mount) : "/");
        TRY(folder_list(path, true, &children));
        vec_each(child, &children.list)
            TRY(names_add(&paths, mem_printf("%s/%s", path, *child)));
    }
    return text_status(out);
}

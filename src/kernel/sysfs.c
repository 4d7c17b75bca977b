#include "kernel/sysfs.h"

#include "base/file.h"
#include "base/sorted.h"

int names_add(struct names *names, char *name)
{
    if (name && vec_push(&names->list, name) == 0)
        return 0;
    free(name);
    return -ENOMEM;
}

int names_split(struct names *names, const char *list, const char *separators)
{
    do {
        size_t length = strcspn(list, separators);
        TRY(names_add(names, mem_strndup(list, length)));
        list += length;
    } while (*list++);
    return 0;
}

void names_release(struct names *names)
{
    vec_each(name, &names->list)
        free(*name);
    vec_release(&names->list);
}

void names_sort(struct names *names)
{
    size_t kept = 0;

    vec_sort(&names->list, compare_strings);
    vec_each(name, &names->list) {
        if (kept && !strcmp(*name, names->list.items[kept - 1]))
            free(*name);
        else
            names->list.items[kept++] = *name;
    }
    names->list.count = kept;
}

int folder_list(const char *path, bool only_folders, struct names *names)
{
    AUTO_FOLDER DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOMEM ? out_of_memory() : 0;

    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] != '.' && (!only_folders || entry->d_type != DT_REG))
            TRY(names_add(names, mem_strdup(entry->d_name)));
    }
    names_sort(names);
    return 0;
}

bool pid_namespace_find(struct stat *space)
{
    const ino_t first = 0xeffffffc; /* the kernel fixes it */

    return stat("/proc/self/ns/pid", space) == 0 && space->st_ino != first;
}

const char *sysfs_root(void)
{
    const char *root = secure_getenv("SYSFS_PATH");
    return root && *root ? root : "/sys";
}

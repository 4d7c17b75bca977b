#include "kernel/target.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>

/* The perf_event controller is in the unified hierarchy unless one of version 1 has taken it. */
int target_find_cgroup_mount(char path[PATH_MAX])
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return failure_errno("cannot read /proc/self/mounts");

    struct mntent entry;
    char strings[2 * PATH_MAX];
    *path = '\0';
    while (getmntent_r(mounts, &entry, strings, sizeof(strings)))
        if ((!strcmp(entry.mnt_type, "cgroup") && hasmntopt(&entry, "perf_event")) ||
            (!strcmp(entry.mnt_type, "cgroup2") && !*path))
            snprintf(path, PATH_MAX, "%s", entry.mnt_dir);
    endmntent(mounts);
    return *path ? 0 : failure(ENOENT, "no cgroup file system with perf_event is mounted");
}

/* A name can start with a slash too, as in /proc/PID/cgroup, and a folder may be called the same.
 */
static bool is_cgroup_folder(const char *name)
{
    struct statfs system;
    return *name == '/' && statfs(name, &system) == 0 &&
           (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC);
}

int target_open_cgroup(const char *name)
{
    char mount[PATH_MAX] = "";
    if (!is_cgroup_folder(name))
        TRY(target_find_cgroup_mount(mount));

    AUTO_FREE char *path = mem_printf("%s/%s", mount, name + (*name == '/'));
    if (!path)
        return -ENOMEM;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? failure_errno("cannot open cgroup '%s' at %s", name, path) : fd;
}

#include "record/keep/mapped_file.h"

#include "symbols/build_id.h"
#include "symbols/elf_file.h"
#include "symbols/identity.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

static bool is_mapped_one(const struct binary_spec *spec, int fd)
{
    char path[32];
    struct build_id id;
    struct file_version version;

    if (spec->build_id.size) {
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
        return build_id_of_file(path, &id) == 0 && build_id_equal(&id, &spec->build_id);
    }
    return file_version_of(fd, &version) == 0 &&
           identity_is_same_inode(&version.identity, &spec->identity) &&
           (!spec->identity.stamp || spec->identity.stamp == version.identity.stamp);
}

static int open_if_mapped_one(const struct binary_spec *spec, const char *path)
{
    AUTO_CLOSE int fd = open_regular_file(path);
    return fd >= 0 && is_mapped_one(spec, fd) ? take_fd(&fd) : -1;
}

int mapped_file_open_in_process(const struct binary_spec *spec, struct mapped_place place)
{
    char path[PATH_MAX + 64];

    /* This one is exact, but takes privilege. */
    snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, place.pid, place.start,
             place.start + place.size);
    int fd = open_if_mapped_one(spec, path);
    if (fd >= 0)
        return fd;

    snprintf(path, sizeof(path), "/proc/%d/root%s", place.pid, spec->path);
    if ((fd = open_if_mapped_one(spec, path)) >= 0)
        return fd;

    snprintf(path, sizeof(path), "/proc/%d/exe", place.pid);
    return open_if_mapped_one(spec, path);
}

int mapped_file_open_here(const struct binary_spec *spec)
{
    return open_if_mapped_one(spec, spec->path);
}

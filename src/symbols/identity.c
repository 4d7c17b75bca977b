#include "symbols/identity.h"

#include "base/clock.h"
#include "symbols/elf_file.h"

#include <endian.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <zlib.h>

int file_version_of(int fd, struct file_version *version)
{
    struct stat status;
    union {
        long room;
        uint32_t value; /* 0 where the file system does not tell */
    } generation = {0};

    if (fstat(fd, &status) < 0)
        return failure_errno("cannot examine a mapped file");
    ioctl(fd, FS_IOC_GETVERSION, &generation);

    const uint64_t stamped[] = {htole64(status.st_size), htole64(timespec_ns(status.st_mtim))};
    uint32_t stamp = crc32_z(0, (const void *)stamped, sizeof(stamped));
    *version = (struct file_version){
        {status.st_dev, status.st_ino, generation.value, stamp % (STAMP_OF_NO_FILE - 1) + 1},
        .size = (uint64_t)status.st_size,
        .modified_at = timespec_ns(status.st_mtim),
        .changed_at = timespec_ns(status.st_ctim),
        .is_deleted = !status.st_nlink,
    };
    return 0;
}

bool file_version_is_current(const struct file_version *version, int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_dev == version->identity.device &&
           status.st_ino == version->identity.inode && (uint64_t)status.st_size == version->size &&
           timespec_ns(status.st_mtim) == version->modified_at &&
           (timespec_ns(status.st_ctim) == version->changed_at || !status.st_nlink);
}

static bool read_version(const char *path, struct file_version *version)
{
    AUTO_CLOSE int fd = open_regular_file(path);
    return fd >= 0 && file_version_of(fd, version) == 0;
}

/* On overlayfs and btrfs, stat() has other devices and upper inode bits than a mapping. */
bool identity_is_same_inode(const struct identity *a, const struct identity *b)
{
    return (uint32_t)a->inode == (uint32_t)b->inode &&
           (!a->generation || !b->generation || a->generation == b->generation);
}

bool identity_matches(const struct binary_spec *spec, const struct symbol_options *options,
                      const char *path)
{
    struct file_version found;

    if (!spec->identity.inode)
        return true;
    if (!read_version(path, &found))
        return false;
    if (spec->identity.stamp)
        return found.identity.stamp == spec->identity.stamp;
    return identity_is_same_inode(&found.identity, &spec->identity) &&
           (!options->recorded_by || MIN(found.modified_at, found.changed_at) <= options->recorded_by);
}

bool identity_was_replaced(const struct binary_spec *spec, uint64_t from, uint64_t to)
{
    struct stat status;
    struct file_version found;

    return spec->identity.inode && stat(spec->path, &status) == 0 &&
           status.st_dev == spec->identity.device && timespec_ns(status.st_ctim) >= from &&
           timespec_ns(status.st_ctim) <= to && read_version(spec->path, &found) &&
           !identity_is_same_inode(&found.identity, &spec->identity);
}

struct build_id identity_stand_in(const struct binary_spec *spec)
{
    const uint32_t words[] = {
        htole32(spec->identity.device),
        htole32(spec->identity.inode),
        htole32(spec->identity.generation),
        htole32(spec->identity.stamp),
        htole32(crc32_z(0, (const void *)spec->path, strlen(spec->path))),
    };
    struct build_id key = {sizeof(words)};
    memcpy(key.bytes, words, sizeof(words));
    return key;
}

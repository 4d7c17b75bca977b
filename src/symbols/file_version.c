#include "symbols/file_version.h"

#include "base/clock.h"

#include <linux/fs.h>
#include <sys/ioctl.h>

struct file_version file_version_from(const struct stat *status)
{
    return (struct file_version){
        .identity = {status->st_dev, status->st_ino},
        .size = (uint64_t)status->st_size,
        .modified_at = timespec_ns(status->st_mtim),
        .changed_at = timespec_ns(status->st_ctim),
        .link_count = status->st_nlink,
    };
}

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
    *version = file_version_from(&status);
    version->identity.generation = generation.value;
    return 0;
}

bool file_version_is_current(const struct file_version *version, int fd)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        return false;

    struct file_version now = file_version_from(&status);
    return now.identity.device == version->identity.device &&
           now.identity.inode == version->identity.inode && now.size == version->size &&
           now.modified_at == version->modified_at &&
           (now.changed_at == version->changed_at || now.link_count != version->link_count);
}

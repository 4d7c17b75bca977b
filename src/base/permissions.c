#include "base/permissions.h"

#include "base/memory.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#define ACCESS_ACL "system.posix_acl_access"

static bool means_no_acl(int code)
{
    return code == ENODATA || code == EOPNOTSUPP;
}

/* With another group, anyone may have moved from "group" to "others" or back. */
static mode_t mode_for_any_group(mode_t mode)
{
    mode_t common = mode & (mode >> 3) & S_IRWXO;
    return (mode & S_IRWXU) | common << 3 | common;
}

int permissions_copy(int fd, const char *path, const struct stat *model)
{
    AUTO_FREE void *acl = TRY_MEMORY(mem_alloc(XATTR_SIZE_MAX));

    ssize_t acl_size = getxattr(path, ACCESS_ACL, acl, XATTR_SIZE_MAX);
    if (acl_size < 0 && !means_no_acl(errno))
        return 0;

    bool keeps_group =
        fchown(fd, model->st_uid, model->st_gid) == 0 || fchown(fd, (uid_t)-1, model->st_gid) == 0;
    mode_t mode = model->st_mode & DEFFILEMODE;

    /* An ACL sets the mode too. Without one, the entries that the folder handed down must go. */
    if (acl_size >= 0 && keeps_group)
        fsetxattr(fd, ACCESS_ACL, acl, (size_t)acl_size, 0);
    else if (acl_size < 0 && (fremovexattr(fd, ACCESS_ACL) == 0 || means_no_acl(errno)))
        fchmod(fd, keeps_group ? mode : mode_for_any_group(mode));
    return 0;
}

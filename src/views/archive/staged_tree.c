#include "views/archive/staged_tree.h"

#include "base/memory.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    OPEN_FOLDER = O_PATH | O_DIRECTORY | O_CLOEXEC
};

struct waiting_name {
    char text[sizeof("4294967295")];
};

static struct waiting_name waiting_name_of(const char *interned_path)
{
    struct waiting_name name;

    snprintf(name.text, sizeof(name.text), "%u", intern_id(interned_path));
    return name;
}

static int fail_to_unpack(const char *path, int code)
{
    AUTO_TEXT struct text name = {0};

    text_add_name(&name, path);
    return failure(code, "cannot unpack %s: %s", text_string(&name),
                   code == EEXIST ? "a file has that name, which -f replaces" : strerror(code));
}

int staged_tree_open(struct staged_tree *tree, const char *folder)
{
    AUTO_FREE char *room = TRY_MEMORY(mem_printf("%s/.unpacking-XXXXXX", folder));

    if ((mkdir(folder, 0755) < 0 && errno != EEXIST) || !mkdtemp(room))
        return failure_errno("cannot write in %s", folder);
    intern_init(&tree->paths, 0);
    tree->waiting_room = TAKE(room);
    tree->folder_fd = open(folder, OPEN_FOLDER);
    tree->waiting_fd = open(tree->waiting_room, OPEN_FOLDER);
    return tree->folder_fd < 0 || tree->waiting_fd < 0 ? failure_errno("cannot open %s", folder)
                                                       : 0;
}

static int reserve_name(struct staged_tree *tree, const char *path, struct waiting_name *name)
{
    *name = waiting_name_of(TRY_MEMORY(intern_string(&tree->paths, path)));
    unlinkat(tree->waiting_fd, name->text, 0);
    return 0;
}

int staged_tree_add_file(struct staged_tree *tree, const char *path, mode_t mode)
{
    struct waiting_name name;

    TRY(reserve_name(tree, path, &name));
    int fd = openat(tree->waiting_fd, name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd < 0 ? fail_to_unpack(path, errno) : fd;
}

int staged_tree_add_symbolic_link(struct staged_tree *tree, const char *path, const char *target)
{
    struct waiting_name name;

    TRY(reserve_name(tree, path, &name));
    return symlinkat(target, tree->waiting_fd, name.text) < 0 ? fail_to_unpack(path, errno) : 0;
}

int staged_tree_add_hard_link(struct staged_tree *tree, const char *path, const char *target)
{
    const char *added = intern_find(&tree->paths, target, strlen(target));
    struct waiting_name name;
    struct stat status;

    /* A symbolic link would mean something else at another depth. */
    if (!added ||
        fstatat(tree->waiting_fd, waiting_name_of(added).text, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode))
        return fail_to_unpack(path, ENOENT);
    if (strcmp(path, target) == 0) /* how tar stores a file that it is given twice */
        return 0;
    TRY(reserve_name(tree, path, &name));
    return linkat(tree->waiting_fd, waiting_name_of(added).text, tree->waiting_fd, name.text, 0) < 0
               ? fail_to_unpack(path, errno)
               : 0;
}

/* Makes and opens the folder that holds `path`. */
static int open_parent(const struct staged_tree *tree, const char *path)
{
    AUTO_CLOSE int fd = openat(tree->folder_fd, ".", OPEN_FOLDER);
    char name[PATH_MAX];

    for (const char *part = path, *end; fd >= 0 && (end = strchr(part, '/')); part = end + 1) {
        AUTO_CLOSE int above = fd;
        snprintf(name, sizeof(name), "%.*s", (int)(end - part), part);
        bool exists = mkdirat(above, name, 0755) == 0 || errno == EEXIST;
        fd = exists ? openat(above, name, OPEN_FOLDER | O_NOFOLLOW) : -1;
    }
    return fd < 0 ? fail_to_unpack(path, errno) : take_fd(&fd);
}

int staged_tree_prepare(struct staged_tree *tree, bool may_replace)
{
    struct stat status;

    for (uint32_t id = 0; id < intern_count(&tree->paths); id++) {
        AUTO_CLOSE int parent = open_parent(tree, intern_at(&tree->paths, id));
        TRY(parent);
    }
    for (uint32_t id = 0; id < intern_count(&tree->paths); id++) {
        const char *path = intern_at(&tree->paths, id);
        bool exists = fstatat(tree->folder_fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0;

        if (!exists && errno != ENOENT)
            return fail_to_unpack(path, errno);
        if (exists && (S_ISDIR(status.st_mode) || !may_replace))
            return fail_to_unpack(path, S_ISDIR(status.st_mode) ? EISDIR : EEXIST);
    }
    return 0;
}

int staged_tree_commit(struct staged_tree *tree)
{
    for (uint32_t id = 0; id < intern_count(&tree->paths); id++) {
        const char *path = intern_at(&tree->paths, id);
        AUTO_CLOSE int parent = open_parent(tree, path);

        TRY(parent);
        if (renameat(tree->waiting_fd, waiting_name_of(path).text, parent, basename(path)) < 0)
            return fail_to_unpack(path, errno);
    }
    return 0;
}

void staged_tree_release(struct staged_tree *tree)
{
    if (!tree->waiting_room)
        return;
    for (uint32_t id = 0; id < intern_count(&tree->paths); id++)
        unlinkat(tree->waiting_fd, waiting_name_of(intern_at(&tree->paths, id)).text, 0);
    rmdir(tree->waiting_room);
    close_variable(&tree->waiting_fd);
    close_variable(&tree->folder_fd);
    intern_release(&tree->paths);
    free(tree->waiting_room);
}

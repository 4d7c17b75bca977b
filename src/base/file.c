#include "base/file.h"

#include "base/lack_of_memory.h"
#include "base/parse.h"
#include "base/permissions.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
    DESCRIPTOR_PATH_SIZE = 32,
    MOST_LINKS = 40, /* the kernel's limit */
    READ_SIZE = 64 << 10,
    WORTHWHILE_WRITE_SIZE = 128 << 10,
};

int file_read(const char *path, size_t limit, struct text *contents)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return failure_errno("cannot open %s", path);

    for (size_t total = 0; total <= limit;) {
        char *to = text_reserve(contents, READ_SIZE);
        if (!to)
            return out_of_memory();

        ssize_t size = TEMP_FAILURE_RETRY(read(fd, to, READ_SIZE));
        if (size < 0)
            return failure_errno("cannot read %s", path);
        if (size == 0)
            return 0;
        text_advance(contents, to + size);
        total += (size_t)size;
    }
    return failure(EFBIG, "%s is larger than the limit of %zu bytes", path, limit);
}

int file_read_line(const char *path, char *line, size_t size)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, line, size - 1));
    if (length < 0)
        return failure_errno("cannot read %s", path);

    line[length] = '\0';
    line[strcspn(line, "\r\n")] = '\0';
    return 0;
}

int file_write_all(int fd, const void *bytes, size_t size, const char *name)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
        if (written < 0)
            return failure_errno("cannot write to %s", name);
        done += (size_t)written;
    }
    return 0;
}

int file_sync(int fd, const char *name)
{
    /* EINVAL is from a file system that has no way to do it. */
    return fsync(fd) < 0 && errno != EINVAL ? failure_errno("cannot write to %s", name) : 0;
}

bool file_is_same(int fd, int other_fd)
{
    struct stat own;
    struct stat other;
    return fstat(fd, &own) == 0 && fstat(other_fd, &other) == 0 && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

/* `folder` is as the user wrote it, or as realpath() gave it. Sets `is_own` if it is one. */
static bool is_descriptor_folder(const char *folder, bool *is_own)
{
    char pid[DESCRIPTOR_PATH_SIZE] = "";
    char pattern[2 * DESCRIPTOR_PATH_SIZE];

    /* Not getpid(): /proc may belong to another pid namespace. */
    if (readlink("/proc/self", pid, sizeof(pid) - 1) < 0)
        snprintf(pid, sizeof(pid), "self");
    snprintf(pattern, sizeof(pattern), "/proc/%s/*", pid);
    *is_own = strcmp(folder, "/dev/fd") == 0 || fnmatch(pattern, folder, 0) == 0;
    return strcmp(folder, "/dev/fd") == 0 || fnmatch("/proc/*/fd", folder, FNM_PATHNAME) == 0 ||
           fnmatch("/proc/*/task/*/fd", folder, FNM_PATHNAME) == 0;
}

/* Follows links by hand, since the kernel would go on to the file behind the descriptor. */
int file_find_descriptor(const char *path, int *fd)
{
    char hop[2 * PATH_MAX];
    char target[PATH_MAX];

    *fd = STDOUT_FILENO;
    if (strcmp(path, "-") == 0)
        return 1;
    snprintf(hop, sizeof(hop), "%s%s", *path == '/' ? "" : "./", path);
    for (int links = 0; links < MOST_LINKS; links++) {
        char *slash = strrchr(hop, '/');
        const char *name = slash + 1;
        uint64_t number;
        bool is_own;

        if (name[strspn(name, "0123456789")] == '\0' && parse_unsigned(name, &number) == 0) {
            char *folder;
            *slash = '\0';
            TRY_ALLOCATING(!(folder = realpath(hop, target)));
            if (is_descriptor_folder(folder ?: hop, &is_own)) {
                *fd = is_own ? (int)MIN(number, INT_MAX) : -1;
                return 1;
            }
            *slash = '/';
        }

        ssize_t length = readlink(hop, target, sizeof(target) - 1);
        if (length <= 0)
            break;
        target[length] = '\0';
        memcpy(*target == '/' ? hop : slash + 1, target, (size_t)length + 1);
    }
    return 0;
}

int sink_flush(const struct sink *sink, struct text *text)
{
    TRY(text_status(text));
    size_t size = text->size;
    text->size = 0;
    return size ? sink->write(sink->context, text->bytes, size) : 0;
}

int sink_flush_if_large(const struct sink *sink, struct text *text)
{
    return text->size < WORTHWHILE_WRITE_SIZE ? text_status(text) : sink_flush(sink, text);
}

/* Yields the path by which linkat() can name a file that has no name. */
static const char *path_of_descriptor(int fd, char path[DESCRIPTOR_PATH_SIZE])
{
    snprintf(path, DESCRIPTOR_PATH_SIZE, "/proc/self/fd/%d", fd);
    return path;
}

/* Returns -1 where the file system cannot do it, as NFS, or there is no /proc. */
static int open_unnamed(const char *path, mode_t mode)
{
    char link[DESCRIPTOR_PATH_SIZE];
    AUTO_FREE char *folder = mem_printf("%.*s.", (int)(basename(path) - path), path);
    AUTO_CLOSE int fd = folder ? open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, mode) : -1;

    return fd >= 0 && access(path_of_descriptor(fd, link), F_OK) == 0 ? take_fd(&fd) : -1;
}

static int open_temporary(struct staged_file *file, const char *beside, mode_t mode)
{
    /* mkstemp would ignore the umask, which a library has no safe way to read. */
    uint32_t suffix;
    if (getrandom(&suffix, sizeof(suffix), 0) < 0)
        return failure_errno("cannot name a temporary file");

    /* A long name is cut to leave room for the suffix. */
    const char *name = basename(beside);
    size_t kept = (size_t)(name - beside) + strnlen(name, NAME_MAX - strlen(".01234567.tmp"));
    AUTO_FREE char *path = TRY_MEMORY(mem_printf("%.*s.%08x.tmp", (int)kept, beside, suffix));
    file->fd = open_unnamed(path, mode);
    file->is_unnamed = file->fd >= 0;
    if (!file->is_unnamed)
        file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->fd < 0)
        return failure_errno("cannot create %s", file->path);
    file->temporary_path = TAKE(path);
    return 0;
}

/* Shares the position of an own descriptor. That of another process can only be appended to. */
static int open_descriptor(struct staged_file *file, int fd)
{
    file->is_descriptor = true;
    if (fd < 0)
        file->fd = open(file->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    else if ((fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
        file->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    else
        errno = EBADF;
    return file->fd < 0 ? failure_errno("cannot write to %s", file->path) : 0;
}

static int open_replacement(struct staged_file *file, const struct stat *earlier, mode_t mode)
{
    char *target;

    /* Through a symbolic link, it is the target that gets replaced. */
    TRY_ALLOCATING(!(target = realpath(file->path, NULL)));
    if (target) {
        free(file->path);
        file->path = target;
    }
    file->replaces_data = earlier->st_size > 0;
    if (!(earlier->st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) &&
        faccessat(AT_FDCWD, file->path, W_OK, AT_EACCESS) < 0)
        return failure(EACCES, "cannot replace %s: it is read-only", file->path);

    int result = open_temporary(file, file->path, mode & S_IRWXU);
    if (result == -EACCES)
        return failure(EACCES,
                       "cannot replace %s: a new file takes its place once it is whole, and you "
                       "may not write to its folder; to overwrite it in place, use '-o - >FILE'",
                       file->path);
    TRY(result);
    return mode & (S_IRWXG | S_IRWXO) ? permissions_copy(file->fd, file->path, earlier) : 0;
}

/* Through a symbolic link, it is the target that gets made. */
static int open_new(struct staged_file *file, mode_t mode)
{
    char target[PATH_MAX];

    for (int links = 0; links < MOST_LINKS; links++) {
        int length = (int)readlink(file->path, target, sizeof(target));
        if (length <= 0)
            break;

        int folder_length = *target == '/' ? 0 : (int)(basename(file->path) - file->path);
        char *path = TRY_MEMORY(mem_printf("%.*s%.*s", folder_length, file->path, length, target));
        free(file->path);
        file->path = path;
    }
    return open_temporary(file, file->path, mode);
}

int staged_file_open(struct staged_file *file, const char *path, mode_t mode)
{
    struct stat status;
    int fd;

    *file = (struct staged_file){.fd = -1};
    file->path = TRY_MEMORY(mem_strdup(strcmp(path, "-") == 0 ? "standard output" : path));
    if (!*path)
        return failure(ENOENT, "the output's name is empty");

    int is_descriptor = file_find_descriptor(path, &fd);
    if (is_descriptor)
        return is_descriptor < 0 ? is_descriptor : open_descriptor(file, fd);
    /* The kernel may refuse to follow a link that another user left in /tmp. */
    if (stat(path, &status) < 0)
        return errno == ENOENT ? open_new(file, mode) : failure_errno("cannot create %s", path);
    if (S_ISREG(status.st_mode))
        return open_replacement(file, &status, mode);

    file->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return file->fd < 0 ? failure_errno("cannot write to %s", path) : 0;
}

int staged_file_open_beside(struct staged_file *file, const char *path, const char *suffix,
                            mode_t mode)
{
    *file = (struct staged_file){-1, mem_printf("%s%s", path, suffix),
                                 .replaces_data = access(path, F_OK) == 0};
    return file->path ? open_temporary(file, path, mode) : -ENOMEM;
}

int staged_file_sync(const struct staged_file *file)
{
    return file->replaces_data ? file_sync(file->fd, file->path) : 0;
}

int staged_file_commit(struct staged_file *file)
{
    char link[DESCRIPTOR_PATH_SIZE];

    /* A link cannot replace a file, so the temporary name is needed for a moment. */
    if (file->is_unnamed && linkat(AT_FDCWD, path_of_descriptor(file->fd, link), AT_FDCWD,
                                   file->temporary_path, AT_SYMLINK_FOLLOW) < 0)
        return failure_errno("cannot create %s", file->path);
    file->is_unnamed = false;
    if (close(take_fd(&file->fd)) < 0)
        return failure_errno("cannot write to %s", file->path);
    if (file->temporary_path && rename(file->temporary_path, file->path) < 0)
        return failure_errno("cannot replace %s", file->path);
    free(TAKE(file->temporary_path));
    return 0;
}

void staged_file_release(struct staged_file *file)
{
    if (!file->path)
        return;
    close_variable(&file->fd);
    if (file->temporary_path && !file->is_unnamed)
        unlink(file->temporary_path);
    free(file->temporary_path);
    free(file->path);
    *file = (struct staged_file){0};
}

static int write_staged(void *context, const void *bytes, size_t size)
{
    struct staged_file *file = context;
    return file_write_all(file->fd, bytes, size, file->path);
}

struct sink staged_file_sink(struct staged_file *file)
{
    return (struct sink){.write = write_staged, .context = file};
}

#include "base/file.h"

#include "base/lack_of_memory.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>

enum {
    DESCRIPTOR_PATH_SIZE = 32,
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

static int open_temporary(struct staged_file *file, mode_t mode)
{
    /* mkstemp would ignore the umask, which a library has no safe way to read. */
    uint32_t suffix;
    if (getrandom(&suffix, sizeof(suffix), 0) < 0)
        return failure_errno("cannot name a temporary file");

    /* A long name is cut to leave room for the suffix. */
    const char *name = basename(file->path);
    size_t kept = (size_t)(name - file->path) + strnlen(name, NAME_MAX - strlen(".01234567.tmp"));
    AUTO_FREE char *path = mem_printf("%.*s.%08x.tmp", (int)kept, file->path, suffix);
    if (!path)
        return -ENOMEM;
    file->fd = open_unnamed(path, mode);
    file->is_unnamed = file->fd >= 0;
    if (!file->is_unnamed)
        file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file->fd < 0)
        return failure_errno("cannot create %s", file->path);
    file->temporary_path = TAKE(path);
    return 0;
}

int staged_file_open(struct staged_file *file, const char *path, mode_t mode)
{
    struct stat status;
    bool is_stdout = strcmp(path, "-") == 0;
    bool direct = is_stdout || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));

    /* Through a symbolic link, it is the target that gets replaced. */
    *file = (struct staged_file){.fd = -1};
    TRY_ALLOCATING(!direct && !(file->path = realpath(path, NULL)));
    if (!file->path && !(file->path = mem_strdup(is_stdout ? "standard output" : path)))
        return -ENOMEM;
    if (!*path)
        return failure(ENOENT, "the output's name is empty");
    if (!direct)
        return open_temporary(file, mode);

    file->fd = is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                         : open(path, O_WRONLY | O_CLOEXEC);
    return file->fd < 0 ? failure_errno("cannot write to %s", file->path) : 0;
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

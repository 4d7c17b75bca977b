/* The descriptors behind an input: a file, a pipe, or the files of a --threads folder. */
#include "base/file.h"
#include "format/reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* Takes over `fd`, which may be the -1 of a failed open. Returns 1 if it is a folder. */
static int adopt(int fd, struct input_file *file)
{
    struct stat status;

    file->fd = fd;
    if (fd < 0 || fstat(fd, &status) < 0)
        return failure_errno("cannot open it");
    file->is_regular = S_ISREG(status.st_mode);
    file->owner = status.st_uid;
    file->size = (uint64_t)status.st_size;
    return S_ISDIR(status.st_mode);
}

int input_file_open(const char *path, int fd, struct input_file *file, int *folder_fd)
{
    int result =
        adopt(path ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(fd, F_DUPFD_CLOEXEC, 0), file);
    if (result <= 0)
        return result;

    *folder_fd = take_fd(&file->fd);
    result = adopt(openat(*folder_fd, "data", O_RDONLY | O_CLOEXEC), file);
    if (result == -ENOENT || (result >= 0 && !file->is_regular))
        return failure(EISDIR,
                       "it is a folder, and not one that 'record --threads' or '--kcore' made");
    /* Without parts, its data is an ordinary file. */
    if (faccessat(*folder_fd, "data.0", F_OK, 0) < 0)
        close(take_fd(folder_fd));
    return result;
}

int input_file_open_part(int folder_fd, unsigned index, struct input_file *file)
{
    char name[32];

    snprintf(name, sizeof(name), "data.%u", index);
    input_file_close(file);
    int result = adopt(openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK), file);
    if (result == -ENOENT)
        return 0;
    return result < 0 ? failure_context(result, "%s", name) : 1;
}

int input_file_spool(struct input_file *file, const void *start, size_t start_size)
{
    static const char name[] = "a temporary copy";
    AUTO_CLOSE int copy = open_temporary_file();
    TRY(copy);

    char buffer[64 << 10];
    ssize_t size;
    TRY(file_write_all(copy, start, start_size, name));
    while ((size = TEMP_FAILURE_RETRY(read(file->fd, buffer, sizeof(buffer)))) > 0)
        TRY(file_write_all(copy, buffer, (size_t)size, name));
    if (size < 0)
        return failure_errno("cannot read it");

    input_file_close(file);
    return adopt(take_fd(&copy), file);
}

void input_file_close(struct input_file *file)
{
    close_variable(&file->fd);
    file->fd = -1;
}

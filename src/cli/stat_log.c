#include "cli/stat_log.h"

#include "base/parse.h"

#include <fcntl.h>
#include <time.h>

static int write_log(void *context, const void *bytes, size_t size)
{
    struct stat_log *log = context;

    if (log->has_begun)
        return file_write_all(log->fd, bytes, size, log->name);

    log->has_begun = true;
    TRY(file_write_all(log->fd, log->opening.bytes, log->opening.size, log->name));
    TRY(file_write_all(log->fd, bytes, size, log->name));
    return log->file.path ? staged_file_commit(&log->file) : 0;
}

static int use_descriptor(struct stat_log *log, const char *number)
{
    uint64_t fd;
    int flags = parse_unsigned(number, &fd) < 0 || fd > INT32_MAX ? -1 : fcntl((int)fd, F_GETFL);

    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return failure(EBADF, "--log-fd: '%s' is not a descriptor that is open for writing",
                       number);
    log->fd = (int)fd;
    log->name = "the descriptor of --log-fd";
    return 0;
}

static int use_file(struct stat_log *log, const struct stat_log_options *options, bool is_dated)
{
    int fd;
    int is_descriptor = file_find_descriptor(options->path, &fd);

    TRY(is_descriptor);
    log->name = options->path;
    if (options->appends && !is_descriptor) {
        log->fd = open(log->name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    } else {
        TRY(staged_file_open(&log->file, log->name, 0666));
        log->fd = fcntl(log->file.fd, F_DUPFD_CLOEXEC, 0);
    }
    if (log->fd < 0)
        return failure_errno("cannot write to %s", log->name);
    log->owns_fd = true;

    char date[32];
    time_t now = time(NULL);
    if (is_dated)
        text_printf(&log->opening, "# started on %s\n", ctime_r(&now, date));
    return text_status(&log->opening);
}

int stat_log_open(struct stat_log *log, const struct stat_log_options *options, bool is_dated)
{
    *log =
        (struct stat_log){.sink = {write_log, log}, .fd = STDERR_FILENO, .name = "standard error"};
    if (options->fd)
        return use_descriptor(log, options->fd);
    return options->path && strcmp(options->path, "-") != 0 ? use_file(log, options, is_dated) : 0;
}

void stat_log_release(struct stat_log *log)
{
    if (log->owns_fd)
        close(log->fd);
    staged_file_release(&log->file);
    text_release(&log->opening);
}

bool stat_log_is_standard_error(const struct stat_log_options *options)
{
    return options->fd ? !strcmp(options->fd, "2") : !options->path || !strcmp(options->path, "-");
}

#include "record/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

int output_open(struct output *output, const char *path)
{
    *output = (struct output){.fd = -1, .discarded_fd = -1};
    if (!*path)
        return failure(EINVAL, "the output's name is empty; name a file with -o");

    /* A recording can hold the contents of memory, so it is for its owner alone. */
    int result = staged_file_open(&output->file, path, 0600);
    if (result < 0)
        return failure(-result, "%s; name another file with -o", failure_message());
    if (isatty(output->file.fd))
        return failure(ENOTTY, "a terminal cannot hold a recording; name a file with -o");
    output->is_stream = output->file.is_descriptor || lseek(output->file.fd, 0, SEEK_CUR) < 0;
    output->is_stdout = output->is_stream && file_is_same(output->file.fd, STDOUT_FILENO);
    output->fd = fcntl(output->file.fd, F_DUPFD_CLOEXEC, 0);
    return output->fd < 0 ? failure_errno("cannot write to %s", path) : 0;
}

static int keep_as_old(struct output *output, const char *path, char **kept_path)
{
    struct stat status;
    if (stat(path, &status) < 0 || !status.st_size)
        return 0;

    AUTO_FREE char *old_path = mem_printf("%s.old", path);
    if (!old_path)
        return -ENOMEM;

    /*
     * The rings are filling by now. Freeing a large file takes long, so it is held open until the
     * end, and it is unlinked first because ext4 flushes a file that is renamed over another.
     */
    output->discarded_fd = open(old_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    unlink(old_path);
    if (rename(path, old_path) < 0)
        return failure_errno("cannot keep the earlier %s as %s", path, old_path);
    *kept_path = TAKE(old_path);
    return 0;
}

int output_install(struct output *output)
{
    AUTO_FREE char *old_path = NULL;

    if (output->file.temporary_path)
        TRY(keep_as_old(output, output->file.path, &old_path));
    int result = staged_file_commit(&output->file);
    if (result < 0 && old_path && rename(old_path, output->file.path) < 0)
        return failure(-result, "%s; the earlier file is now %s", failure_message(), old_path);
    return result;
}

int output_install_finished(struct output *output)
{
    TRY(staged_file_sync(&output->file));
    return output_install(output);
}

void output_release(struct output *output)
{
    if (!output->file.path)
        return;
    close_variable(&output->fd);
    close_variable(&output->discarded_fd);
    staged_file_release(&output->file);
}

#include "record/output.h"

#include "base/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

/* Whether it has only what a recording's folder has, which `removes` removes. Follows no link. */
static bool visit_folder(int parent, const char *name, bool removes)
{
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    const char *known =
        parent == AT_FDCWD ? "@(.|..|data|data.+([0-9]))" : "@(.|..|kcore|kallsyms|modules)";
    bool is_known = folder;

    for (struct dirent *entry; is_known && (entry = readdir(folder));) {
        if (parent == AT_FDCWD && strcmp(entry->d_name, "kcore_dir") == 0)
            is_known = visit_folder(fd, entry->d_name, removes);
        else if ((is_known = fnmatch(known, entry->d_name, FNM_EXTMATCH) == 0) && removes)
            unlinkat(fd, entry->d_name, 0);
    }
    if (folder && take_fd(&fd) >= 0)
        closedir(folder);
    return is_known && (!removes || unlinkat(parent, name, AT_REMOVEDIR) == 0);
}

/* Returns a descriptor of its data, or -1 if `path` is not a folder with just a recording. */
static int open_earlier_folder(const char *path)
{
    char magic[8];

    AUTO_CLOSE int fd = visit_folder(AT_FDCWD, path, false)
                            ? open(format_path("%s/data", path).text,
                                   O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                            : -1;
    bool has_magic = fd >= 0 && read(fd, magic, 8) == 8 && memcmp(magic, "PERFILE2", 8) == 0;
    return has_magic ? take_fd(&fd) : -1;
}

static int stage(struct output *output, const char *path, bool is_folder)
{
    static const char *const names[KERNEL_FILE_COUNT] = {"/kcore_dir/kcore", "/kcore_dir/kallsyms",
                                                         "/kcore_dir/modules"};
    AUTO_CLOSE int earlier = open_earlier_folder(path);
    size_t length = strlen(path);
    struct stat status;

    /* A recording can hold the contents of memory, so it is for its owner alone. */
    if (!is_folder && earlier < 0)
        return staged_file_open(&output->file, path, 0600);
    if (earlier < 0 && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return failure(EEXIST, "%s is there already, and is not just a recording", path);
    while (length > 1 && path[length - 1] == '/')
        length--;

    AUTO_FREE char *name = TRY_MEMORY(mem_strndup(path, length));
    TRY(staged_file_open_beside(&output->file, name, is_folder ? "/data" : "", 0600));
    for (size_t i = 0; is_folder && i < KERNEL_FILE_COUNT; i++)
        TRY(staged_file_open_beside(&output->kernel_files[i], name, names[i], 0600));
    output->folder = is_folder ? TAKE(name) : NULL;
    return 0;
}

int output_open_as(struct output *output, const char *path, bool is_folder)
{
    *output = (struct output){.fd = -1, .discarded_fd = -1};
    if (!*path)
        return failure(EINVAL, "the output's name is empty; name a file with -o");

    int result = stage(output, path, is_folder);
    if (result < 0)
        return failure(-result, "%s; name another file with -o", failure_message());
    if (isatty(output->file.fd))
        return failure(ENOTTY, "a terminal cannot hold a recording; name a file with -o");
    output->is_stream = output->file.is_descriptor || lseek(output->file.fd, 0, SEEK_CUR) < 0;
    output->is_stdout = output->is_stream && file_is_same(output->file.fd, STDOUT_FILENO);
    output->fd = fcntl(output->file.fd, F_DUPFD_CLOEXEC, 0);
    return output->fd < 0 ? failure_errno("cannot write to %s", path) : 0;
}

int output_open(struct output *output, const char *path)
{
    return output_open_as(output, path, false);
}

static int keep_as_old(struct output *output, const char *path, char **kept_path)
{
    struct stat status;
    if (stat(path, &status) < 0 || (!status.st_size && !S_ISDIR(status.st_mode)))
        return 0;

    AUTO_FREE char *old_path = TRY_MEMORY(mem_printf("%s.old", path));

    /*
     * The rings are filling by now. Freeing a large file takes long, so it is held open until the
     * end, and it is unlinked first because ext4 flushes a file that is renamed over another.
     */
    if ((output->discarded_fd = open_earlier_folder(old_path)) >= 0)
        visit_folder(AT_FDCWD, old_path, true);
    else
        output->discarded_fd = open(old_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    unlink(old_path);
    if (rename(path, old_path) < 0)
        return failure_errno("cannot keep the earlier %s as %s", path, old_path);
    *kept_path = TAKE(old_path);
    return 0;
}

static int fill_folder(struct output *output)
{
    char inner[PATH_MAX];

    snprintf(inner, sizeof(inner), "%s/kcore_dir", output->folder);
    if (mkdir(inner, 0700) < 0)
        return failure_errno("cannot create %s", inner);
    for (size_t i = 0; i < KERNEL_FILE_COUNT; i++)
        TRY(staged_file_commit(&output->kernel_files[i]));
    return staged_file_commit(&output->file);
}

static int commit_folder(struct output *output)
{
    unlink(output->folder); /* an empty file, which is not kept */
    if (mkdir(output->folder, 0700) < 0)
        return failure_errno("cannot create %s", output->folder);
    int result = fill_folder(output);
    if (result < 0)
        visit_folder(AT_FDCWD, output->folder, true);
    return result;
}

int output_install(struct output *output)
{
    const char *path = output->folder ?: output->file.path;
    AUTO_FREE char *old_path = NULL;

    if (output->file.temporary_path)
        TRY(keep_as_old(output, path, &old_path));
    int result = output->folder ? commit_folder(output) : staged_file_commit(&output->file);
    if (result < 0 && old_path && rename(old_path, path) < 0)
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
    for (size_t i = 0; i < KERNEL_FILE_COUNT; i++)
        staged_file_release(&output->kernel_files[i]);
    free(TAKE(output->folder));
}

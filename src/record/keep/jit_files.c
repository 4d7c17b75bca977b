#include "record/keep/jit_files.h"

#include "base/file.h"
#include "format/encode.h"
#include "symbols/attachments.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    MAX_FILES = 200, /* each holds up to two descriptors */
    MAX_STATUS_SIZE = 1 << 20,
};

static void jit_file_release(struct jit_file *file)
{
    free(file->name);
    close_variable(&file->fd);
    close_variable(&file->folder_fd);
}

static bool has_room_for(const struct jit_files *jit, const char *name)
{
    vec_each(file, &jit->files) {
        if (strcmp(file->name, name) == 0)
            return false;
    }
    return jit->files.count < MAX_FILES;
}

static int add(struct jit_files *jit, const char *name, struct jit_file file)
{
    file.name = mem_strdup(name);
    int result = file.name ? vec_push(&jit->files, file) : -ENOMEM;
    if (result < 0)
        jit_file_release(&file);
    return result;
}

/* NSpid lists a pid for each namespace, the innermost last. */
static pid_t inner_pid_of(pid_t pid)
{
    AUTO_TEXT struct text status = {0};
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    const char *line = file_read(path, MAX_STATUS_SIZE, &status) == 0
                           ? strstr(text_string(&status), "\nNSpid:")
                           : NULL;
    const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : pid;
}

/* The descriptor keeps a private mount readable after its last process. */
static int open_private_tmp(pid_t pid)
{
    char path[32];
    struct stat theirs;
    struct stat ours;

    snprintf(path, sizeof(path), "/proc/%d/root/tmp", pid);
    AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool is_ours = fd >= 0 && fstat(fd, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
                   theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
    return is_ours ? -1 : take_fd(&fd);
}

int jit_files_expect_map(struct jit_files *jit, pid_t pid)
{
    char name[32];

    snprintf(name, sizeof(name), "/tmp/perf-%d.map", pid);
    if (!has_room_for(jit, name))
        return 0;
    return add(jit, name,
               (struct jit_file){NULL, -1, pid, inner_pid_of(pid), open_private_tmp(pid)});
}

static bool is_same_file(int a, int b)
{
    struct stat first;
    struct stat second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int jit_files_add_dump(struct jit_files *jit, const char *path, int fd)
{
    /* Two containers can use one path, and a reader could not tell whose dump it has. */
    vec_each(file, &jit->files) {
        if (file->fd >= 0 && strcmp(file->name, path) == 0 && !is_same_file(file->fd, fd))
            close(take_fd(&file->fd));
    }
    if (has_room_for(jit, path))
        return add(jit, path, (struct jit_file){.fd = fd, .folder_fd = -1});
    close(fd);
    return 0;
}

/* Anyone can make a link in /tmp, and what it leads to must not get into a recording. */
static void open_map(struct jit_file *file)
{
    char path[32];
    struct stat status;

    snprintf(path, sizeof(path), "%sperf-%d.map", file->folder_fd < 0 ? "/tmp/" : "",
             file->inner_pid);
    if (fstatat(file->folder_fd, path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode))
        return;

    int fd = openat(file->folder_fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0) {
        close_variable(&file->fd);
        file->fd = fd;
    }
}

void jit_files_look(struct jit_files *jit)
{
    vec_each(file, &jit->files) {
        if (file->pid && file->fd < 0)
            open_map(file);
    }
}

void jit_files_note_exit(struct jit_files *jit, pid_t pid)
{
    vec_each(file, &jit->files) {
        if (file->pid != pid)
            continue;
        open_map(file);
        close_variable(&file->folder_fd);
        file->folder_fd = -1;
        file->pid = 0;
        if (file->fd < 0) {
            jit_file_release(file);
            *file = jit->files.items[--jit->files.count];
        }
        return;
    }
}

int jit_files_attach(struct jit_files *jit, struct header *header, const struct notifier *notifier)
{
    AUTO_TEXT struct text list = {0};

    vec_each(file, &jit->files) {
        if (file->pid)
            open_map(file);
        if (file->fd >= 0 && attachments_add(&list, file->name, file->fd) < 0)
            notify(notifier, "a JIT's file is not in the recording, so keep it: %s",
                   failure_message());
    }
    if (jit->files.count == MAX_FILES)
        notify(notifier, "only %d JIT maps and dumps are in the recording; keep the others",
               MAX_FILES);
    return list.failed ? 0 : store_feature(header, FEATURE_ATTACHMENTS, &list);
}

void jit_files_release(struct jit_files *jit)
{
    vec_each(file, &jit->files)
        jit_file_release(file);
    vec_release(&jit->files);
}

int jit_files_see_code(struct jit_files *jit, pid_t pid, uint64_t time)
{
    (void)time;
    return jit_files_expect_map(jit, pid);
}

int jit_files_see_dump(struct jit_files *jit, pid_t pid, uint64_t time, const char *path, int fd)
{
    (void)pid;
    (void)time;
    return jit_files_add_dump(jit, path, fd);
}

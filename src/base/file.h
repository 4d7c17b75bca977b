/* Whole reads, whole writes, and output that replaces a file only on success. */
#pragma once

#include "base/text.h"

#include <dirent.h>

/* Appends the file to `contents`. Works in /proc and /sys. Fails with EFBIG past `limit` bytes. */
MUST_CHECK int file_read(const char *path, size_t limit, struct text *contents);

/* Reads the first line of a small file, without its newline. */
MUST_CHECK int file_read_line(const char *path, char *line, size_t size);

/* `name` is for the failure message. */
MUST_CHECK int file_write_all(int fd, const void *bytes, size_t size, const char *name);

/* Returns once the file is on disk. */
MUST_CHECK int file_sync(int fd, const char *name);

bool file_is_same(int fd, int other_fd);

/*
 * Returns 1 if an output's `path` stands for a descriptor, as "-", /dev/stderr, /proc/self/fd/3 and
 * links to them do, and else 0. `fd` gets its number, or -1 if it is another process's.
 */
MUST_CHECK int file_find_descriptor(const char *path, int *fd);

/* Where a view sends what it has formatted. Calls come in order, but from any thread. */
struct sink {
    int (*write)(void *context, const void *bytes, size_t size);
    void *context;
};

/* Sends `text` to the sink and empties it. */
MUST_CHECK int sink_flush(const struct sink *sink, struct text *text);

/* The same, once `text` is large enough to be worth a system call. */
MUST_CHECK int sink_flush_if_large(const struct sink *sink, struct text *text);

/*
 * A file that takes its name at staged_file_commit(). Until then it has none, so that a process
 * which is killed leaves nothing behind, or a temporary one where the file system demands it.
 * Descriptors, devices and FIFOs are written directly.
 */
struct staged_file {
    int fd;
    char *path;
    char *temporary_path; /* NULL when written directly */
    bool is_unnamed;      /* nothing is at temporary_path yet */
    bool is_descriptor;   /* others may write before and after, so it must not seek */
    bool replaces_data;   /* a file that was not empty had its name when it was opened */
};

/* Unless `mode` is for the owner alone, a file that is replaced passes its permissions on. */
MUST_CHECK int staged_file_open(struct staged_file *file, const char *path, mode_t mode);

/* For `path` with `suffix`, where the caller will make room or a folder before the commit. */
MUST_CHECK int staged_file_open_beside(struct staged_file *file, const char *path,
                                       const char *suffix, mode_t mode);

/* Call it before the commit if the earlier file cannot be made again: a crash then leaves one. */
MUST_CHECK int staged_file_sync(const struct staged_file *file);
MUST_CHECK int staged_file_commit(struct staged_file *file);

/* Closes the file and, unless it was committed, removes it. A zeroed one is left alone. */
void staged_file_release(struct staged_file *file);

struct sink staged_file_sink(struct staged_file *file);

static inline void folder_close(DIR **folder)
{
    if (*folder)
        closedir(*folder);
}

#define AUTO_FOLDER CLEANUP(folder_close)

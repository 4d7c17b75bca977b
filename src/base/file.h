/* Whole reads, whole writes, and output that replaces a file only on success. */
#pragma once

#include "base/text.h"

/* Appends the file to `contents`. Works in /proc and /sys. Fails with EFBIG past `limit` bytes. */
MUST_CHECK int file_read(const char *path, size_t limit, struct text *contents);

/* Reads the first line of a small file, without its newline. */
MUST_CHECK int file_read_line(const char *path, char *line, size_t size);

/* `name` is for the failure message. */
MUST_CHECK int file_write_all(int fd, const void *bytes, size_t size, const char *name);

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
 * "-" is standard output; it, devices and FIFOs are written directly.
 */
struct staged_file {
    int fd;
    char *path;
    char *temporary_path; /* NULL when written directly */
    bool is_unnamed;      /* nothing is at temporary_path yet */
};

MUST_CHECK int staged_file_open(struct staged_file *file, const char *path, mode_t mode);
MUST_CHECK int staged_file_commit(struct staged_file *file);

/* Closes the file and, unless it was committed, removes it. A zeroed one is left alone. */
void staged_file_release(struct staged_file *file);

struct sink staged_file_sink(struct staged_file *file);

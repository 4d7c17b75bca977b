/* The perf-PID.map and jitdump files of recorded processes, held until they can be attached. */
#pragma once

#include "base/notify.h"
#include "base/vec.h"
#include "format/header.h"

struct jit_file {
    char *name;      /* as a reader asks for it */
    int fd;          /* -1 while there is no such file */
    pid_t pid;       /* of the process that may still write a map, or 0 */
    pid_t inner_pid; /* in its own namespace */
    int folder_fd;   /* its /tmp, or -1 if that is ours */
};

/* A zeroed one is empty. */
struct jit_files {
    VEC(struct jit_file) files;
};

/* The process has generated code, so it may write a map, now or later. */
MUST_CHECK int jit_files_expect_map(struct jit_files *jit, pid_t pid);

/* Takes `fd`, even if it fails. */
MUST_CHECK int jit_files_add_dump(struct jit_files *jit, const char *path, int fd);

/* The same two, for the process and the time of a mapping's record. */
MUST_CHECK int jit_files_see_code(struct jit_files *jit, pid_t pid, uint64_t time);
MUST_CHECK int jit_files_see_dump(struct jit_files *jit, pid_t pid, uint64_t time, const char *path,
                                  int fd);

/* Gets hold of the maps that have appeared, before anything can delete them. */
void jit_files_look(struct jit_files *jit);
void jit_files_note_exit(struct jit_files *jit, pid_t pid);

/* Sets FEATURE_ATTACHMENTS to the files as they are now. */
MUST_CHECK int jit_files_attach(struct jit_files *jit, struct header *header,
                                const struct notifier *notifier);
void jit_files_release(struct jit_files *jit);

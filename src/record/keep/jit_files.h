/* Follows the processes that generate code, so that their maps and dumps go into the recording. */
#pragma once

#include "base/map.h"
#include "base/notify.h"
#include "base/text.h"
#include "base/vec.h"
#include "format/header.h"
#include "symbols/jit_history.h"

struct jit_event {
    enum jit_mark mark;
    pid_t pid;
    pid_t parent_pid; /* of a fork */
    uint64_t time;
};

/* A zeroed one is empty. */
struct jit_files {
    VEC(struct jit_runtime *) all;    /* the earliest first */
    VEC(struct jit_runtime *) active; /* those that hold descriptors */
    struct map latest;                /* by pid */
    VEC(struct jit_event) events;     /* of this round */
    uint64_t next_serial;
    uint64_t last_look;   /* by CLOCK_REALTIME */
    uint64_t look_before; /* which no record that is yet to be read is older than */
    size_t kept_size;     /* of what is remembered of those that have ended */
    bool is_sending;
    bool missed_some; /* processes, which a limit kept out */
};

/* The process has mapped generated code, so it may write a map, now or later. */
MUST_CHECK int jit_files_see_code(struct jit_files *jit, pid_t pid, uint64_t time);

/* Takes `fd`, even if it fails. */
MUST_CHECK int jit_files_see_dump(struct jit_files *jit, pid_t pid, uint64_t time, const char *path,
                                  int fd);

/* Takes a PERF_RECORD_COMM, _FORK or _EXIT. */
MUST_CHECK int jit_files_see_task(struct jit_files *jit, const struct record *record,
                                  uint64_t time);

/* Gets hold of maps before anything can delete them, and copies those of processes that ended. */
MUST_CHECK int jit_files_end_round(struct jit_files *jit, const struct perf_event_attr *attr);

/* Appends records with some of what the files have gained since the last call. */
MUST_CHECK int jit_files_send(struct jit_files *jit, struct text *records);

/* Sets FEATURE_ATTACHMENTS to the files as they are now, for a file that is to be completed. */
MUST_CHECK int jit_files_attach(struct jit_files *jit, struct header *header,
                                const struct notifier *notifier);
void jit_files_release(struct jit_files *jit);

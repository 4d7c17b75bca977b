/*
 * The stage that sees mappings while their processes live, and secures what a reader will need:
 * copies of binaries for the store, proof of which they were, and the files of JITs. It also
 * notices programs from which the kernel takes the events away.
 */
#pragma once

#include "base/map.h"
#include "format/header.h"
#include "record/recorder.h"
#include "record/stage.h"
#include "symbols/held_files.h"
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

/* The process may have freed code after `since`, by CLOCK_REALTIME, and before this round ends. */
void jit_files_see_stale_map(struct jit_files *jit, pid_t pid, uint64_t since);

/* The process writes its map when asked, so none from after the recording is needed. */
MUST_CHECK int jit_files_see_asked_map(struct jit_files *jit, pid_t pid);

/* Gets hold of maps before anything can delete them, and copies those of processes that ended. */
MUST_CHECK int jit_files_end_round(struct jit_files *jit, const struct perf_event_attr *attr);

/* Appends records with some of what the files have gained since the last call. */
MUST_CHECK int jit_files_send(struct jit_files *jit, struct text *records);

/* Sets FEATURE_ATTACHMENTS to the files as they are now, for a file that is to be completed. */
MUST_CHECK int jit_files_attach(struct jit_files *jit, struct header *header,
                                const struct notifier *notifier);
void jit_files_release(struct jit_files *jit);

struct watcher;

struct watcher_options {
    /* For a live session: files are held open, not copied, and JITs' are left where they are. */
    struct held_files *held;
    bool only_sampled; /* a process must be sampled for its files to count */
    /* A later stage unwinds, so no round ends while a file that only the store has is copied. */
    bool serves_unwinder;
};

/* Goes in front of `*first`. */
MUST_CHECK int watcher_insert(const struct record_options *options, struct watcher_options watching,
                              struct header *header, struct stage **first,
                              struct watcher **watcher);

/* How long the next round may wait, if a short-lived process is to be seen alive. */
int watcher_patience_ms(const struct watcher *watcher);

struct jit_files *watcher_jit_files(struct watcher *watcher);

/* Recording is over, so what found no room in the queue can now wait. Names those programs. */
MUST_CHECK int watcher_finish(struct watcher *watcher);

/* Waits for the copies. */
void watcher_free(struct watcher *watcher);

/*
 * The stage that sees mappings while their processes live, and secures what a reader will need:
 * copies of binaries for the store, proof of which they were, and the files of JITs. It also
 * notices programs from which the kernel takes the events away.
 */
#pragma once

#include "format/header.h"
#include "record/recorder.h"
#include "record/stage.h"
#include "symbols/held_files.h"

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

/* Puts the JITs' files into the header, for a file that is about to be completed. */
MUST_CHECK int watcher_attach(struct watcher *watcher);

/* Recording is over, so what found no room in the queue can now wait. Names those programs. */
MUST_CHECK int watcher_finish(struct watcher *watcher);

/* Waits for the copies. */
void watcher_free(struct watcher *watcher);

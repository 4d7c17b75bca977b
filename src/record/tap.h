/*
 * A recorder without a file. A thread of its own drains the rings into a queue, a whole round at a
 * time, for a live session.
 */
#pragma once

#include "format/header.h"
#include "format/record_queue.h"
#include "record/recorder.h"
#include "symbols/held_files.h"

/* What a session needs. It lives as long as the tap. */
struct tap_outlet {
    const struct header *header;
    struct record_queue *queue;
    struct held_files *held;
    int ended_fd; /* readable once sampling has ended */
};

struct tap_end {
    bool was_signalled;
    int wait_status; /* of a command that ended by itself, or could not be run; otherwise 0 */
};

struct tap;

/* The arguments are those of recorder_run(), and outlive the tap. The command does not run yet. */
MUST_CHECK int tap_open(const struct record_options *options, char *const *command, int signal_fd,
                        struct tap **tap);
const struct tap_outlet *tap_outlet(const struct tap *tap);

/* Somebody reads the queue from now on. A command that is `detached` leaves the terminal alone. */
MUST_CHECK int tap_start(struct tap *tap, bool detached);

/* Lets the session have all that has happened until now. Yields the samples lost since the start.
 */
MUST_CHECK int tap_catch_up(struct tap *tap, uint64_t *lost);

/* Ends sampling, if it still goes on, and then the command. It may be called again. */
MUST_CHECK int tap_stop(struct tap *tap, struct tap_end *end);

/* Stops it too. */
void tap_free(struct tap *tap);
DEFINE_AUTO(tap)

/*
 * Lets a live session run without end. A sweep moves the locations and labels that a view still
 * needs to new tables, and frees the rest, with the threads and binaries that are gone.
 */
#pragma once

#include "session/session.h"

/* The tables from before. After a failure, the queue is to be closed, which fails the session. */
struct sweep {
    struct session *session;
    struct intern_table locations;
    struct intern_table labels;
    struct intern_table comms;
};

/* The session's queue is held from here to the end. */
void sweep_begin(struct sweep *sweep, struct session *session);

/* Each replaces an old one with its successor. */
MUST_CHECK int sweep_keep_location(struct sweep *sweep, uint32_t *id);
MUST_CHECK int sweep_keep_label(struct sweep *sweep, const struct thread_label **label);

/*
 * A JIT that has written more names is read anew. session_mismatched() now counts what was dropped
 * since the last sweep, plus `kept_share` of its last answer, and stays so until the next.
 */
MUST_CHECK int sweep_end(struct sweep *sweep, double kept_share);
void sweep_release(struct sweep *sweep);

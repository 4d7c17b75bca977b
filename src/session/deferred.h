/*
 * With attr.defer_callchain, a sample taken in the kernel ends in a cookie, and its user frames
 * come in a record of their own when the thread leaves the kernel. Such samples wait here for it.
 */
#pragma once

#include "base/map.h"
#include "format/chunk.h"
#include "format/sample.h"

/* Set the first three members and zero the rest. */
struct deferred_samples {
    /* Gets each sample back as a whole record, which lies in a chunk that is spent afterwards. */
    int (*deliver)(void *context, const struct record *record, const struct event *event);
    void *context;
    struct chunk **spent_chunks;
    struct map waiting; /* by tid */
};

/* Returns 1 if it has kept a copy of the sample, or 0 if its stack is whole. */
MUST_CHECK int deferred_hold(struct deferred_samples *deferred, const struct record *record,
                             const struct event *event);

/* Takes a RECORD_CALLCHAIN_DEFERRED, and delivers the samples of its thread. */
MUST_CHECK int deferred_complete(struct deferred_samples *deferred, const struct record *record,
                                 const struct event *event);

/* Delivers all that still wait, without user frames. */
MUST_CHECK int deferred_flush(struct deferred_samples *deferred);
void deferred_release(struct deferred_samples *deferred);

/*
 * Getting events with inherit onto every thread of processes that keep making more.
 *
 * A thread that starts meanwhile may or may not have inherited the events, and opening them on it
 * could count it twice. So everything is opened again, until no thread has started meanwhile.
 */
#pragma once

#include "base/notify.h"
#include "kernel/target.h"

/* Starts zeroed. */
struct attaching {
    uint64_t deadline;
    size_t missed; /* how many threads may lack the events, once it has given up */
};

/*
 * After the events have been opened on the threads of `target`. Returns 1 if they are to be closed
 * and opened again, and only then replaces `target` with the threads that there are now.
 */
MUST_CHECK int attaching_needs_retry(struct attaching *attaching, struct target *target,
                                     const struct target_options *options);

/*
 * The kernel gives a thread that starts while events are being enabled their old state, and may
 * then swap its events with its parent's, so that all later threads go unmeasured too. After
 * enabling inherited events on what already runs, call this and enable them again.
 */
void attaching_let_forks_finish(void);

/* Tells of the threads that were missed, if any, and of children that were there before. */
MUST_CHECK int attaching_note(const struct attaching *attaching, const struct target *target,
                              const struct notifier *notifier);

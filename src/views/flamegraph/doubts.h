/* The notes on a graph's recordings. Those who are sent the page never saw the terminal. */
#pragma once

#include "session/session.h"

#include <pthread.h>

struct flame_doubt {
    char *text;
    bool is_said;
};

/* It starts zeroed. */
struct flame_doubts {
    VEC(struct flame_doubt) list;
    bool has_failed; /* to keep one */

    /* For the recording at hand. */
    struct notifier listener;
    const struct notifier *user;
    const char *prefix;
    const char *path; /* the caller's to set, before the session runs */
    size_t first;     /* in `list` */
    pthread_mutex_t lock;
};

void flame_doubts_release(struct flame_doubts *doubts);

/*
 * Returns the notifier for the next recording's session and recorder. It keeps each note and passes
 * it on to `user`, after `prefix` unless that is NULL.
 */
const struct notifier *flame_doubts_listen(struct flame_doubts *doubts, const struct notifier *user,
                                           const char *prefix);

struct profile;

/* Ends that recording with the notes on its quality, which wait for flame_doubts_say_rest(). */
MUST_CHECK int flame_doubts_finish(struct flame_doubts *doubts, const struct profile *profile);

/* They are best said last. */
void flame_doubts_say_rest(const struct flame_doubts *doubts);

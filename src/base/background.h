/* A thread that works beside its owner until it is done or told to stop. */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* A zeroed one has not been started, and can be stopped. */
struct background {
    pthread_t thread;
    bool is_started;
    atomic_bool is_stopping;
    int stop_fd; /* readable from then on, for a thread that waits in poll() */

    /* The thread fills it in. Others read it after the stop, or under a lock that they share. */
    struct saved_failure outcome;
};

MUST_CHECK int background_start(struct background *background, void *(*run)(void *),
                                void *argument);

/* Returns once the thread has ended. It may be called again. */
void background_stop(struct background *background);

/* Copies files into the store on a thread of its own, which starts with the first one. */
#pragma once

#include "symbols/store.h"

#include <pthread.h>

enum {
    KEEPER_QUEUE_SIZE = 128 /* each file in it holds a descriptor */
};

struct file_to_keep {
    struct store_name name;
    int fd;
    struct file_version version; /* from when it was found to be the right file */
    const char *origin;
};

struct keeper {
    const struct notifier *notifier;
    pthread_t thread;
    bool has_thread;
    bool has_complained;
    bool has_trimmed;
    uint64_t untrimmed_bytes;
    uint64_t start_time; /* by CLOCK_REALTIME */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct file_to_keep queue[KEEPER_QUEUE_SIZE];
    size_t added;
    size_t copied;
    bool is_closing;
};

void keeper_init(struct keeper *keeper, const struct notifier *notifier);
bool keeper_has_room(struct keeper *keeper);
bool keeper_is_idle(struct keeper *keeper);

/* Needs room. Takes `fd`, even if it fails. `origin` stays valid until keeper_finish(). */
MUST_CHECK int keeper_add(struct keeper *keeper, struct store_name name, int fd,
                          const char *origin);

/* Waits until all is copied. More can be added afterwards. */
void keeper_finish(struct keeper *keeper);

/* Finishes, and brings the store within its size. */
void keeper_release(struct keeper *keeper);

/* A last stage that hands whole rounds to a live session on another thread. */
#pragma once

#include "format/record_queue.h"
#include "record/stage.h"

/* A zeroed one can be released. */
struct round_queue {
    struct stage stage; /* a flush makes the session deliver all that it has been given */
    struct record_queue records;
    struct text round;
    unsigned rounds_to_end; /* before the session has let go of all that was added */
};

enum {
    ROUNDS_HELD_BACK = 2 /* by the session's time order */
};

/* With `limit` bytes waiting, the recorder waits: the rings fill, and the kernel counts the loss.
 */
void round_queue_init(struct round_queue *queue, size_t limit);
void round_queue_release(struct round_queue *queue);

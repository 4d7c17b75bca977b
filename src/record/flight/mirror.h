/* A backward ring and a copy of it, which holds still while a snapshot is written. */
#pragma once

#include "kernel/ring.h"
#include "record/flight/timeline.h"

/* Positions count down from 0. A zeroed one can be released. */
struct mirror {
    struct ring ring;
    int fd;
    size_t margin;     /* how much a kernel writer may have begun to overwrite, unannounced */
    uint8_t *copy;     /* laid out as the ring is */
    uint64_t head;     /* the copy's newest record */
    size_t sound_size; /* bytes from there on that no writer can have touched */
    uint64_t consumed; /* the newest record that an earlier snapshot took */
};

/* `ring` and `fd` are set. */
MUST_CHECK int mirror_init(struct mirror *mirror, size_t largest_sample);
void mirror_release(struct mirror *mirror);

/* Copies what the kernel has written since the last time. The ring need not be paused. */
void mirror_update(struct mirror *mirror);

/* The same, but ends with the ring paused for a moment, so that the copy is up to date. */
MUST_CHECK int mirror_capture(struct mirror *mirror);

/* Adds the copy's records that are not consumed. They stay valid until the next update. */
MUST_CHECK int mirror_collect(struct mirror *mirror, struct flight_timeline *timeline);

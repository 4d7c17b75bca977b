/* What asks for a snapshot or a new file, other than a command: SIGUSR2, time, size and events. */
#pragma once

#include "base/map.h"
#include "kernel/counters.h"
#include "record/flight/flight.h"
#include "record/stage.h"

struct triggers {
    const struct flight_options *options;
    int signal_fd;
    int timer_fd;

    struct stage stage; /* takes out the samples of --switch-output-event */
    struct map event_ids;
    bool has_event;
};

#define TRIGGERS_NONE ((struct triggers){.signal_fd = -1, .timer_fd = -1})

/* It starts as TRIGGERS_NONE. If there are events to watch, it puts itself before `first_stage`. */
MUST_CHECK int triggers_open(struct triggers *triggers, const struct flight_options *options,
                             const struct event_specs *specs, const struct counters *counters,
                             struct stage **first_stage);
void triggers_release(struct triggers *triggers);

/* Whether any has fired since the last call. Does not wait. */
bool triggers_take(struct triggers *triggers, uint64_t file_size);

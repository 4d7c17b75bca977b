/* The stage that notices programs from which the kernel takes the events away. */
#pragma once

#include "record/stage.h"
#include "session/dropped_programs.h"

/* A zeroed one can be released. */
struct drop_watch {
    struct stage stage;
    const struct header *header;
    struct dropped_programs dropped;
};

void drop_watch_insert(struct drop_watch *watch, const struct header *header, struct stage **first);

/* After the last round: names those programs, if there were any. */
MUST_CHECK int drop_watch_report(struct drop_watch *watch, const struct notifier *notifier);
void drop_watch_release(struct drop_watch *watch);

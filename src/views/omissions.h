/* The ways in which a recording holds less than all of its run. */
#pragma once

#include "session/session.h"

enum omission {
    OMITS_LOST_SAMPLES = 1 << 0, /* more than 1% */
    OMITS_THROTTLED_TIME = 1 << 1,
    OMITS_PROGRAMS = 1 << 2,
    OMITS_PARTS_OF_TRACE = 1 << 3,
    OMITS_ITS_END = 1 << 4,
    OMITS_OVERWRITTEN_SAMPLES = 1 << 5, /* by design, as in a flight recorder */
    OMITS_AS_IT_SAYS = 1 << 6,          /* an enum partial that is not by such design */
};

/* Both are for after the run. */
unsigned omissions_find(const struct session *session);
uint64_t omissions_count_lost(const struct session *session);

/* Adds a newline and a sentence that starts with `name`, for each of the session's `omissions`. */
void omissions_describe(const struct session *session, unsigned omissions, const char *name,
                        struct text *doubts);

/* Gives a note for each omission that the session's own notes leave out. */
void omissions_note_untold(const struct session *session, const struct notifier *notifier);

/* Records from the rings and the backlog, in place, to be put in order of time. */
#pragma once

#include "format/header.h"

struct flight_moment {
    uint64_t time;
    const struct record *record;
    size_t order; /* settles ties */
    bool is_from_ring;
    bool is_late; /* belongs to the next file */
    bool is_kept;
};

struct flight_timeline {
    const struct header *header;
    VEC(struct flight_moment) moments;
    uint64_t complete_since; /* records before this time have been overwritten */
    uint64_t wanted_since;   /* what ended before this time is for no file to come */
};

/* Sets the moment's time from its record. */
MUST_CHECK int timeline_add(struct flight_timeline *timeline, struct flight_moment moment);
void timeline_sort(struct flight_timeline *timeline);
void timeline_release(struct flight_timeline *timeline);

/* Whether the record stays true after its time, as a mapping does and a sample does not. */
bool record_is_state(const struct record *record);

/*
 * A profile of what is happening now. A session runs on a thread of its own, and each refresh adds
 * its new samples to the fading older ones.
 */
#pragma once

#include "profile/profile.h"

struct live_options {
    struct profile_options profile;
    bool forgets;      /* a refresh shows only the samples since the one before */
    bool hides_kernel; /* samples; the status still counts them */
    bool hides_user;
};

/* Since the refresh before. */
struct live_status {
    uint64_t samples;  /* before any selection */
    uint64_t selected; /* the next two are among these */
    uint64_t in_kernel;
    uint64_t exact;
    uint64_t lost;
    uint64_t total_lost; /* since the start */
};

struct live;

/* `session` is from session_open_live() on `queue`, which gets only whole rounds. Both outlive it.
 */
MUST_CHECK int live_start(struct session *session, struct record_queue *queue,
                          const struct live_options *options, struct live **live);

/*
 * Yields a profile like that of profile_collect(), with all that the queue has had. It can be read
 * while the session runs on. The next refresh frees it, and with it every location, symbol, binary
 * and thread label: whatever is to be remembered, such as a selected line, must be a copy of names.
 */
MUST_CHECK int live_refresh(struct live *live, const struct profile **profile,
                            struct live_status *status);

/* They can be changed between refreshes, all but `profile`. */
struct live_options *live_options(struct live *live);

/* Ends the session, which stops its plugins. */
MUST_CHECK int live_stop(struct live *live);
void live_free(struct live *live);
DEFINE_AUTO(live)

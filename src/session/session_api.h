/* The public handle of a session. */
#pragma once

#include "session/session.h"

#include <perk/session.h>

struct record_listener {
    perk_record_callback *call; /* or NULL */
    void *context;
    struct text aligned_record;
};

struct perk_session {
    struct session *session;
    struct perk_session_options options;
    char *event_name; /* these two are copies of options, which the session goes on reading */
    char *weight_name;
    struct notifier notifier;
    struct record_listener on_record;
    struct relay *relay; /* during perk_session_run() */
    int callback_result; /* the one that ended the run */

    struct record_listener on_decode;
    struct decoder decoder;
    struct feed *feed; /* while on_decode runs */
    int feed_result;
    uint64_t synthesized_records;
};

MUST_CHECK int session_check_flags(uint64_t flags, uint64_t known);
MUST_CHECK int session_check_unstarted(const struct perk_session *handle);

/* Turns a callback's wish to end the run into a failure, which session_outcome() turns back. */
MUST_CHECK static inline int session_heed(struct perk_session *handle, int callback_result)
{
    if (UNLIKELY(callback_result))
        handle->callback_result = callback_result;
    return UNLIKELY(handle->callback_result) ? -ECANCELED : 0;
}

static inline int session_outcome(struct perk_session *handle, int result)
{
    int callback_result = handle->callback_result;

    handle->callback_result = 0;
    return callback_result ?: result;
}

/* `record` is NULL for a decoder's last call. */
MUST_CHECK int session_tell(struct perk_session *handle, struct record_listener *listener,
                            const struct record *record, uint64_t time);

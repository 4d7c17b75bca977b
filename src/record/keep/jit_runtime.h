/* One process that generates code, from its first such mapping until its files are secured. */
#pragma once

#include "base/notify.h"
#include "base/text.h"
#include "base/vec.h"
#include "symbols/jit_history.h"
#include "symbols/jit_owner.h"

struct jit_runtime {
    pid_t pid;
    pid_t inner_pid;
    uint64_t start_ticks;
    struct jit_listing listing;
    struct jit_runtime *earlier; /* with the same pid, or NULL */
    uint64_t unseen_since;       /* if its user is not known: when it began at the earliest */
    uint64_t mapped_at;          /* its latest mapping of generated code; 0 after an exec */
    bool is_exiting;
    bool has_successor;
    bool is_checked;      /* against the holder of its pid, in this round */
    bool is_listing_sent; /* to the file that is being written */
    bool is_being_sent;
    bool is_done; /* it has let go of its descriptors, and needs no more looks */

    int folder_fd;               /* its /tmp, or -1 if that is ours */
    VEC(struct jit_copy) copies; /* the map, then any dumps */
    struct text packed;          /* once it has ended: attachments, in place of the copies */

    struct text growths; /* of the map; see symbols/jit_history.h */
    struct text maps;    /* those that it has replaced, each with a NUL, and then itself */
    size_t earlier_size; /* of the former */
    size_t sent_growths;
    size_t sent_earlier;
    uint64_t grown_size;
    uint64_t grown_time;
    uint64_t grown_tail_hash;
    uint64_t stale_since;  /* by CLOCK_REALTIME, until the next look; or 0 */
    bool needs_stale_mark; /* none follows the last growth */
};

/* Times by CLOCK_REALTIME, and the way from them to the recording's. */
struct jit_round {
    const struct perf_event_attr *attr;
    uint64_t previous_look; /* or 0 */
    uint64_t clock_offset;  /* 0 until it is needed */
};

/* `earlier` is the last that had the pid, or NULL. It was seen after the real time `since`. */
MUST_CHECK int jit_runtime_new(pid_t pid, struct jit_listing listing, struct jit_runtime *earlier,
                               uint64_t since, struct jit_runtime **runtime);
void jit_runtime_free(struct jit_runtime *runtime);
DEFINE_AUTO(jit_runtime)

static inline bool jit_runtime_has_ended(const struct jit_runtime *runtime)
{
    return runtime->listing.owner.ended != JIT_NOT_ENDED;
}

/* Takes `fd`, even if it fails. */
MUST_CHECK int jit_runtime_add_file(struct jit_runtime *runtime, const char *path, int fd);

/* For an exec, an exit or JIT_MARK_ASKED. `since` is as above. */
MUST_CHECK int jit_runtime_mark(struct jit_runtime *runtime, enum jit_mark mark, uint64_t time,
                                uint64_t since);

/* Finds out whether it has ended, unless it was checked in this round. */
MUST_CHECK int jit_runtime_check(struct jit_runtime *runtime);

/* Once a round, until it is done. */
MUST_CHECK int jit_runtime_look(struct jit_runtime *runtime, struct jit_round *round);

/* Appends records with what is new: of its files, at most `*allowance` bytes, counted down. */
MUST_CHECK int jit_runtime_send(struct jit_runtime *runtime, size_t *allowance,
                                struct text *records);

/* Adds its files to a list. Sending then starts over, for the next file. */
MUST_CHECK int jit_runtime_attach(struct jit_runtime *runtime, struct text *list,
                                  const struct notifier *notifier);

/* Adds the listings of its pid, up to its own. */
MUST_CHECK int jit_runtime_attach_listings(const struct jit_runtime *runtime, struct text *list);

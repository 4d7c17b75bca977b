/*
 * The stage that makes up for lost side-band records. After a gap, any process may have other code
 * at an address than the recording says. So each loses its mappings where the gap begins, and gets
 * those that /proc shows where it ends. It also adds those of new modules, which the kernel omits.
 */
#pragma once

#include "base/notify.h"
#include "format/header.h"
#include "record/describe/kernel_maps.h"
#include "record/stage.h"

/* A zeroed one can be released. */
struct remapper {
    struct stage stage;
    const struct header *header;
    const struct notifier *notifier;
    struct map processes; /* by pid, what is known of it */
    VEC(uint32_t) exits;  /* in this round */
    struct kernel_maps kernel;
    uint64_t round_start; /* the latest time of the rounds before this */
    uint64_t previous_time;
    uint64_t latest_time;
    uint64_t gap_start;       /* 0 if this round has none */
    uint64_t ended_gap_start; /* that of the round that has just ended */
    bool has_had_gap;
    bool has_strangers;
};

/* Goes in front of `*first`, and must stay the first: it takes out each RECORD_SIDE_BAND_GAP. */
void remapper_insert(struct remapper *remapper, const struct header *header,
                     const struct notifier *notifier, struct stage **first);
void remapper_release(struct remapper *remapper);

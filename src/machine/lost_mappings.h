/*
 * The records that perf lost may have told of a library that took another's place, and it does not
 * make up for them as perk's recorder does. So a process loses the mappings that it can have
 * unloaded: those that its program was not linked with, if that or one of its libraries ever
 * unloads.
 */
#pragma once

#include "base/arena.h"
#include "machine/machine.h"

/* Starts zeroed. */
struct lost_mappings {
    struct map linkages; /* by binary */
    struct arena arena;
    uint64_t checked_version; /* of address spaces; no earlier one has anything to lose */
    bool was_noted;
};

/* Call it at each PERF_RECORD_LOST of perf's. */
MUST_CHECK int lost_mappings_drop(struct lost_mappings *lost, struct machine *machine);
void lost_mappings_release(struct lost_mappings *lost);

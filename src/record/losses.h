/* What the kernel could not deliver: records of it for the file, and advice for the user. */
#pragma once

#include "record/buffers.h"
#include "record/destination.h"

/* A zeroed one has seen no loss. */
struct losses {
    struct map written; /* by the counter's id, how many a file has been told of */
    uint64_t total;
};

/*
 * Adds a record for each counter that has lost more since the last call. A ring reports a loss only
 * with its next record, so the last loss shows only here.
 */
MUST_CHECK int losses_encode(struct losses *losses, const struct counters *counters,
                             const struct event_specs *specs, const struct header *header,
                             struct text *records);
void losses_release(struct losses *losses);

void losses_report(const struct record_tally *tally, const struct buffers *buffers,
                   const struct notifier *notifier);

/* Whether a recording holds all of its run, as a limit on growth needs: what is missing looks
 * cheap. */
#pragma once

#include "views/diff/side.h"

/* A recorder may count the same loss twice: as it happens, and in the totals at the end. */
static inline uint64_t diff_side_lost(const struct diff_side *side)
{
    const struct session_totals *totals = session_totals(side->session);
    return MAX(totals->lost_samples, totals->lost_records) + totals->unattributed_samples;
}

/* Adds a line for each reason to doubt that. A few lost samples are none, and left to the caller.
 */
void diff_side_add_doubts(const struct diff_side *side, struct text *doubts);

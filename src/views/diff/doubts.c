#include "views/diff/doubts.h"

#include "session/session_state.h"

#include <inttypes.h>

enum {
    MOST_LOST_PERCENT = 1
};

static struct text *begin_doubt(const struct diff_side *side, struct text *doubts)
{
    text_add_char(doubts, '\n');
    text_add_name(doubts, diff_side_path(side));
    return doubts;
}

/* perk ends a stream with the times of its samples. Nothing marks the end of one of perf's. */
static bool lacks_its_end(const struct session *session)
{
    const struct header *header = session_header(session);

    return session->reader->is_pipe_format &&
           starts_with(header_string(header, FEATURE_VERSION), "perk ") &&
           !header_has_feature(header, FEATURE_SAMPLE_TIME);
}

static bool overwrites_samples(const struct header *header)
{
    vec_each(event, &header->events)
        if ((*event)->attr.write_backward && !event_is_dummy(*event))
            return true;
    return false;
}

void diff_side_add_doubts(const struct diff_side *side, struct text *doubts)
{
    const struct session_totals *totals = session_totals(side->session);
    uint64_t lost = diff_side_lost(side);

    if ((double)lost * 100 > (double)totals->samples * MOST_LOST_PERCENT)
        text_printf(begin_doubt(side, doubts),
                    " lost %" PRIu64 " samples and kept %" PRIu64
                    "; record with a larger -m, or sample less often",
                    lost, totals->samples);
    if (totals->throttles)
        text_add(begin_doubt(side, doubts),
                 " has gaps where the kernel throttled sampling; sample less often");
    if (totals->dropped_programs)
        text_add(begin_doubt(side, doubts), " lacks programs that the kernel did not measure");
    if (totals->trace_errors)
        text_add(begin_doubt(side, doubts), " has gaps in its trace");
    if (lacks_its_end(side->session))
        text_add(begin_doubt(side, doubts), " was never finished, as when its recorder is killed");
    if (overwrites_samples(session_header(side->session)))
        text_add(begin_doubt(side, doubts),
                 " holds only what its buffers held at the end; record without --overwrite");
    if (!side->profile->rows.count)
        text_add(begin_doubt(side, doubts), " has no sample that matches the selection");
}

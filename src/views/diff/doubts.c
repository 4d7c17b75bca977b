#include "views/diff/doubts.h"

#include "session/partial.h"
#include "views/omissions.h"

#include <inttypes.h>

static struct text *begin_doubt(const struct diff_side *side, struct text *doubts)
{
    text_add_char(doubts, '\n');
    text_add_name(doubts, diff_side_path(side));
    return doubts;
}

void diff_side_add_doubts(const struct diff_side *side, struct text *doubts)
{
    static const struct {
        enum omission omission;
        const char *doubt;
    } reasons[] = {
        {OMITS_THROTTLED_TIME, " has gaps where the kernel throttled sampling; sample less often"},
        {OMITS_PROGRAMS, " lacks programs that the kernel did not measure"},
        {OMITS_PARTS_OF_TRACE, " has gaps in its trace"},
        {OMITS_ITS_END, " was never finished, as when its recorder is killed"},
        {OMITS_OVERWRITTEN_SAMPLES, " holds only the end of its run; record without --overwrite"},
    };
    unsigned omissions = omissions_find(side->session);
    unsigned partial = session_totals(side->session)->partial;

    if (omissions & OMITS_OVERWRITTEN_SAMPLES)
        partial &= ~PARTIAL_OVERWRITTEN;
    while (partial)
        text_printf(begin_doubt(side, doubts), " %s", partial_take_reason(&partial));
    if (omissions & OMITS_LOST_SAMPLES)
        text_printf(begin_doubt(side, doubts),
                    " lost %" PRIu64 " samples and kept %" PRIu64
                    "; record with a larger -m, or sample less often",
                    omissions_count_lost(side->session), session_totals(side->session)->samples);
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (omissions & reasons[i].omission)
            text_add(begin_doubt(side, doubts), reasons[i].doubt);
    if (!side->profile->rows.count)
        text_add(begin_doubt(side, doubts), " has no sample that matches the selection");
}

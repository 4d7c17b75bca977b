#include "views/omissions.h"

#include "format/reader.h"
#include "session/partial.h"

#include <inttypes.h>

enum {
    MOST_LOST_PERCENT = 1
};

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

/* A recorder may count the same loss twice: as it happens, and in the totals at the end. */
uint64_t omissions_count_lost(const struct session *session)
{
    const struct session_totals *totals = session_totals(session);
    return MAX(totals->lost_samples, totals->lost_records) + totals->unattributed_samples;
}

/* A stream of perk 0.1 has no mark at its end, but the times of its samples. */
static bool lacks_its_end(const struct session *session)
{
    const struct header *header = session_header(session);

    return reader_check_complete(session_reader(session)) < 0 ||
           (session_reader(session)->is_pipe_format && header_is_from_perk(header) &&
            !header_has_feature(header, FEATURE_SAMPLE_TIME));
}

unsigned omissions_find(const struct session *session)
{
    const struct session_totals *totals = session_totals(session);
    unsigned found = 0;

    if ((double)omissions_count_lost(session) * 100 > (double)totals->samples * MOST_LOST_PERCENT)
        found |= OMITS_LOST_SAMPLES;
    found |= totals->throttles ? OMITS_THROTTLED_TIME : 0;
    found |= totals->dropped_programs ? OMITS_PROGRAMS : 0;
    found |= totals->trace_errors ? OMITS_PARTS_OF_TRACE : 0;
    found |= lacks_its_end(session) ? OMITS_ITS_END : 0;
    found |= totals->partial & ~(PARTIAL_OVERWRITTEN | PARTIAL_IN_SERIES) ? OMITS_AS_IT_SAYS : 0;
    vec_each(event, &session_header(session)->events)
        if ((*event)->attr.write_backward && !event_is_dummy(*event))
            found |= OMITS_OVERWRITTEN_SAMPLES;
    return found;
}

static struct text *begin_doubt(const char *name, struct text *doubts)
{
    text_add_char(doubts, '\n');
    text_add_name(doubts, name);
    return doubts;
}

void omissions_describe(const struct session *session, unsigned omissions, const char *name,
                        struct text *doubts)
{
    unsigned partial = session_totals(session)->partial;

    if (omissions & OMITS_OVERWRITTEN_SAMPLES)
        partial &= ~PARTIAL_OVERWRITTEN;
    while (partial)
        text_printf(begin_doubt(name, doubts), " %s", partial_take_reason(&partial));
    if (omissions & OMITS_LOST_SAMPLES)
        text_printf(begin_doubt(name, doubts),
                    " lost %" PRIu64 " samples and kept %" PRIu64
                    "; record with a larger -m, or sample less often",
                    omissions_count_lost(session), session_totals(session)->samples);
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (omissions & reasons[i].omission)
            text_add(begin_doubt(name, doubts), reasons[i].doubt);
}

void omissions_note_untold(const struct session *session, const struct notifier *notifier)
{
    unsigned untold = omissions_find(session) & (OMITS_ITS_END | OMITS_OVERWRITTEN_SAMPLES);

    if (reader_check_complete(session_reader(session)) < 0)
        untold &= ~OMITS_ITS_END;
    if (session_totals(session)->partial & PARTIAL_OVERWRITTEN)
        untold &= ~OMITS_OVERWRITTEN_SAMPLES;
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (untold & reasons[i].omission)
            notify(notifier, "the recording%s", reasons[i].doubt);
}

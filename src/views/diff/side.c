/* One recording of a diff, summed into a report's entries. */
#include "views/diff/comparison.h"

#include "profile/quality.h"
#include "session/partial.h"
#include "views/advice.h"
#include "views/omissions.h"
#include "views/report/plan.h"

#include <inttypes.h>

#define DEFAULT_KEYS "dso,symbol"

void diff_side_free(struct diff_side *side)
{
    sections_release(&side->sections);
    labeler_release(&side->labeler);
    if (side->profile)
        profile_free(side->profile);
    free(side->keys);
    free(side);
}

static int show_only_keys(struct diff_side *side)
{
    struct column_list *shown = &side->layout.shown;
    size_t count = 0;

    for (size_t i = 0; i < shown->count; i++) {
        const struct column *column = shown->items[i];
        if (column->is_number && column != overhead_column)
            return failure(EINVAL, "--sort: '%s' is an amount, and a diff pairs entries by names",
                           column->name);
        if (!column->is_number && column->help)
            shown->items[count++] = column;
    }
    shown->count = count;
    return layout_hide_chosen(&side->layout, side->session, NULL);
}

static int check_samples(const struct diff_side *side)
{
    const struct session_totals *totals = session_totals(side->session);

    if (!totals->samples)
        return failure(ENODATA, "%s has no samples; %s", diff_side_path(side),
                       advice_when_empty(side->session));
    if (totals->lost_samples || totals->lost_records)
        notify(session_options(side->session)->notifier,
               "%s lost %" PRIu64 " samples, so its amounts are too low", diff_side_path(side),
               MAX(totals->lost_samples, totals->lost_records));
    return side->profile->rows.count ? quality_note(side->profile) : 0;
}

static int sum_events(struct diff_side *side)
{
    TRY(labeler_init(&side->labeler, side->profile, &side->layout));
    TRY(sections_divide(side->profile, GROUP_NONE, &side->sections));

    struct sections all = side->sections;
    side->sections.count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (all.items[i])
            all.items[side->sections.count++] = all.items[i];
    for (size_t i = 0; i < side->sections.count; i++)
        TRY(section_sum(side->sections.items[i], &side->labeler));
    return 0;
}

int diff_side_collect(struct session *session, const struct diff_options *options,
                      struct diff_side **result)
{
    AUTO(diff_side) struct diff_side *side = TRY_MEMORY(mem_new(struct diff_side));
    const char *usual = session_shows_wall_time(session) ? "state," DEFAULT_KEYS : DEFAULT_KEYS;
    const char *sort = options->sort ?: usual;
    struct profile_options wanted;

    side->session = session;
    side->keys =
        TRY_MEMORY(sort[0] == '+' ? mem_printf("%s,%s", usual, sort + 1) : mem_strdup(sort));
    side->options = (struct report_options){.sort = side->keys,
                                            .separator = options->separator,
                                            .branches = BRANCHES_IGNORED,
                                            .graph.shape = GRAPH_NONE};
    TRY(report_plan(session, &side->options, &wanted));
    side->options.shows_wall_time = false; /* a diff has its own amounts */
    TRY(layout_plan(&side->options, &side->layout));
    TRY(show_only_keys(side));
    TRY(profile_collect(session, &wanted, &side->profile));
    TRY(check_samples(side));
    TRY(sum_events(side));
    *result = TAKE(side);
    return 0;
}

void diff_side_add_doubts(const struct diff_side *side, struct text *doubts)
{
    omissions_describe(side->session, omissions_find(side->session), diff_side_path(side), doubts);
    if (side->profile->rows.count)
        return;
    text_add_char(doubts, '\n');
    text_add_name(doubts, diff_side_path(side));
    text_add(doubts, " has no sample that matches the selection");
}

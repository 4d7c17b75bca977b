#include "views/diff/side.h"

#include "profile/quality.h"
#include "views/advice.h"
#include "views/report/chosen.h"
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
    AUTO_TEXT struct text unused_heading = {0};
    size_t count = 0;

    for (size_t i = 0; i < shown->count; i++) {
        const struct column *column = shown->items[i];
        if (column->number && column != overhead_column)
            return failure(EINVAL, "--sort: '%s' is an amount, and a diff pairs entries by names",
                           column->name);
        if (!column->number && column->help)
            shown->items[count++] = column;
    }
    shown->count = count;
    return chosen_hide_columns(side->session, &side->layout, &unused_heading);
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
    AUTO(diff_side) struct diff_side *side = mem_new(struct diff_side);
    const char *sort = options->sort ?: DEFAULT_KEYS;
    struct profile_options wanted;

    if (!side)
        return -ENOMEM;
    side->session = session;
    side->keys =
        TRY_MEMORY(sort[0] == '+' ? mem_printf(DEFAULT_KEYS ",%s", sort + 1) : mem_strdup(sort));
    side->options = (struct report_options){.sort = side->keys,
                                            .separator = options->separator,
                                            .branches = BRANCHES_IGNORED,
                                            .graph.shape = GRAPH_NONE};
    TRY(report_plan(session, &side->options, &wanted));
    TRY(layout_plan(&side->options, &side->layout));
    TRY(show_only_keys(side));
    TRY(profile_collect(session, &wanted, &side->profile));
    TRY(check_samples(side));
    TRY(sum_events(side));
    *result = TAKE(side);
    return 0;
}

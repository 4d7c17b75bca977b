#include "views/diff/diff.h"

#include "views/diff/print.h"

/* An entry varies between runs far more than a total does, so less growth than this never fails. */
enum {
    LEAST_PERCENT_OF_ITSELF = 100,
    LEAST_PERCENT_OF_TOTAL = 5,
};

struct differ {
    const struct diff_side *sides[AGE_COUNT];
    const struct diff_options *options;
    const struct notifier *notifier;
    const struct section **partners; /* the new section for each old one, or NULL */
    bool *is_taken;                  /* for each new one */
    struct text output;
    struct text verdicts; /* lines, for notes that follow the tables */
    bool is_over_limit;
};

static void differ_release(struct differ *differ)
{
    free(differ->partners);
    free(differ->is_taken);
    text_release(&differ->output);
    text_release(&differ->verdicts);
}

static const struct event *event_of(const struct section *section)
{
    return section->events.items->event;
}

static bool have_one_name(const struct event *a, const struct event *b)
{
    return strcmp(a->name, b->name) == 0;
}

/* The numbers of tracepoints and of PMUs change from boot to boot, so only their names count. */
static bool have_one_source(const struct event *a, const struct event *b)
{
    return a->attr.type == b->attr.type && a->attr.config == b->attr.config &&
           a->attr.type != PERF_TYPE_TRACEPOINT && a->attr.type < PERF_TYPE_MAX &&
           event_is_off_cpu(a) == event_is_off_cpu(b);
}

static bool count_the_same(const struct event *a, const struct event *b)
{
    return have_one_source(a, b) && a->attr.config1 == b->attr.config1 &&
           a->attr.exclude_user == b->attr.exclude_user &&
           a->attr.exclude_kernel == b->attr.exclude_kernel;
}

static void pair_events(struct differ *differ,
                        bool (*are_alike)(const struct event *, const struct event *))
{
    const struct sections *olds = &differ->sides[OLD]->sections;
    const struct sections *news = &differ->sides[NEW]->sections;

    for (size_t i = 0, first_free = 0; i < olds->count; i++) {
        while (first_free < news->count && differ->is_taken[first_free])
            first_free++;
        for (size_t j = first_free; j < news->count && !differ->partners[i]; j++) {
            if (!differ->is_taken[j] &&
                are_alike(event_of(olds->items[i]), event_of(news->items[j]))) {
                differ->partners[i] = news->items[j];
                differ->is_taken[j] = true;
            }
        }
    }
}

/* Adds the events with samples that the other recording lacks. */
static void add_lone_events(const struct differ *differ, enum age age, struct text *text)
{
    const struct sections *sections = &differ->sides[age]->sections;
    bool is_first = true;

    for (size_t i = 0; i < sections->count; i++) {
        if (!sections->items[i]->rows.count ||
            (age == OLD ? differ->partners[i] != NULL : differ->is_taken[i]))
            continue;
        if (is_first) {
            text_add(text, text->size ? ", and only " : "only ");
            text_add_name(text, diff_side_path(differ->sides[age]));
        }
        text_add(text, is_first ? " has '" : ", '");
        text_add_name(text, event_of(sections->items[i])->name);
        text_add_char(text, '\'');
        is_first = false;
    }
}

static bool is_worth_comparing(const struct differ *differ, size_t index)
{
    const struct section *partner = differ->partners[index];
    return partner &&
           (partner->rows.count || differ->sides[OLD]->sections.items[index]->rows.count);
}

static int match_events(struct differ *differ)
{
    AUTO_TEXT struct text lone = {0};
    bool has_pair = false;

    differ->partners = mem_zeroed(differ->sides[OLD]->sections.count, sizeof(*differ->partners));
    differ->is_taken = mem_zeroed(differ->sides[NEW]->sections.count, sizeof(*differ->is_taken));
    if (!differ->partners || !differ->is_taken)
        return -ENOMEM;
    pair_events(differ, have_one_name);
    pair_events(differ, count_the_same);
    /* perf's methods take cycles:u for cycles. */
    if (differ->options->method.compute != COMPUTE_CHANGE && differ->options->fail_over < 0)
        pair_events(differ, have_one_source);

    for (size_t i = 0; i < differ->sides[OLD]->sections.count; i++)
        has_pair |= is_worth_comparing(differ, i);
    add_lone_events(differ, OLD, &lone);
    add_lone_events(differ, NEW, &lone);
    TRY(text_status(&lone));
    if (!has_pair && !lone.size)
        return failure(ENODATA, "no sample of either recording matches the selection");
    if (!has_pair)
        return failure(EINVAL,
                       "the recordings have no event in common: %s; record both with the same -e",
                       text_string(&lone));
    if (lone.size)
        notify(differ->notifier, "not compared: %s", text_string(&lone));
    return 0;
}

static bool grew_by_more(const struct sampled amounts[AGE_COUNT], double percent, uint64_t base)
{
    return 100 * ((double)amounts[NEW].period - (double)amounts[OLD].period) >
           percent * (double)base;
}

/* `row` is NULL for the total. */
static void add_verdict(struct differ *differ, const struct comparison *comparison,
                        const struct diff_row *row, const struct sampled amounts[AGE_COUNT])
{
    bool is_noise = comparison_is_noise(comparison, amounts);
    struct text *verdicts = &differ->verdicts;
    const char *cell = row ? row->cells : NULL;

    differ->is_over_limit |= !is_noise;
    text_add_name(verdicts, event_of(comparison->events[OLD].section)->name);
    for (size_t i = 0; cell && i < comparison->keys->count; i++, cell += strlen(cell) + 1)
        text_printf(verdicts, "%s%s", i ? " " : " in ", cell[0] ? cell : "[unknown]");
    text_add(verdicts, " changed by ");
    comparison_add_change(comparison, amounts, verdicts);
    text_printf(verdicts, ", which is over the limit of %g%%%s\n", differ->options->fail_over,
                is_noise ? " but within sampling noise; more samples would tell" : "");
}

static void judge(struct differ *differ, const struct comparison *comparison)
{
    const struct sampled totals[] = {comparison->events[OLD].chosen,
                                     comparison->events[NEW].chosen};
    double limit = differ->options->fail_over;

    if (grew_by_more(totals, limit, totals[OLD].period))
        add_verdict(differ, comparison, NULL, totals);
    /* Where the whole became cheaper, an entry that grew has taken over work, as by inlining. */
    if (comparison->rows.count < 2 ||
        (totals[NEW].period < totals[OLD].period && !comparison_is_noise(comparison, totals)))
        return;
    vec_each(row, &comparison->rows) {
        const struct sampled *amounts = (*row)->amounts;
        if (amounts[OLD].samples &&
            grew_by_more(amounts, MAX(limit, LEAST_PERCENT_OF_ITSELF), amounts[OLD].period) &&
            grew_by_more(amounts, LEAST_PERCENT_OF_TOTAL, totals[OLD].period) &&
            !comparison_is_noise(comparison, amounts))
            add_verdict(differ, comparison, *row, amounts);
    }
}

static int write_event(struct differ *differ, size_t index, const struct sink *sink)
{
    CLEANUP(comparison_release)
    struct comparison comparison = {
        .options = differ->options,
        .events = {{differ->sides[OLD], differ->sides[OLD]->sections.items[index]},
                   {differ->sides[NEW], differ->partners[index]}},
    };

    TRY(comparison_fill(&comparison));
    if (differ->partners[index] && differ->options->fail_over >= 0)
        judge(differ, &comparison);
    return comparison_print(&comparison, &differ->output, sink);
}

int diff_write(const struct diff_side *old_side, const struct diff_side *new_side,
               const struct diff_options *options, const struct sink *sink, bool *is_over_limit)
{
    CLEANUP(differ_release)
    struct differ differ = {
        .sides = {old_side, new_side},
        .options = options,
        .notifier = session_options(new_side->session)->notifier,
    };

    TRY(match_events(&differ));
    for (enum age age = OLD; age < AGE_COUNT; age++)
        if (!differ.sides[age]->profile->rows.count)
            notify(differ.notifier, "no sample of %s matches the selection",
                   diff_side_path(differ.sides[age]));

    for (size_t i = 0, written = 0; i < old_side->sections.count; i++) {
        if (options->method.compute == COMPUTE_CHANGE && !is_worth_comparing(&differ, i))
            continue;
        text_add(&differ.output, written++ && !options->quiet ? "\n" : "");
        TRY(write_event(&differ, i, sink));
    }
    TRY(sink_flush(sink, &differ.output));

    for (const char *line = text_string(&differ.verdicts); *line; line = strchr(line, '\n') + 1)
        notify(differ.notifier, "%.*s", (int)strcspn(line, "\n"), line);
    *is_over_limit = differ.is_over_limit;
    return text_status(&differ.verdicts);
}

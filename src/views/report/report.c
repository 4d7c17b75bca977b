#include "views/report/report.h"

#include "build_options.h"
#include "views/advice.h"
#include "views/quality.h"
#include "views/report/chosen.h"
#include "views/report/order.h"
#include "views/report/print.h"

#include <inttypes.h>

enum {
    DEFAULT_TIME_QUANTUM = 100 * 1000 * 1000
};

/* A section is at the index of its first event. */
struct sections {
    struct section **items;
    size_t count;
};

static void sections_release(struct sections *sections)
{
    for (size_t i = 0; i < sections->count; i++)
        if (sections->items[i])
            section_free(sections->items[i]);
    free(sections->items);
}

static uint32_t section_index(const struct event *event, enum report_grouping grouping)
{
    if (grouping == GROUP_ALL)
        return 0;
    return grouping == GROUP_NONE ? event->index : event->leader;
}

static int divide(const struct profile *profile, enum report_grouping grouping,
                  struct sections *sections)
{
    const struct header *header = session_header(profile->session);

    sections->items = mem_zeroed(header->events.count, sizeof(*sections->items));
    if (!sections->items)
        return -ENOMEM;
    sections->count = header->events.count;

    vec_each(event, &header->events) {
        struct section **section = &sections->items[section_index(*event, grouping)];
        if (!*section)
            TRY(section_new(section));
        TRY(vec_push(&(*section)->events, (struct section_event){.event = *event}));
    }
    vec_each(row, &profile->rows) {
        struct section *section = sections->items[section_index(row->event, grouping)];
        TRY(vec_push(&section->rows, row));
    }
    return 0;
}

/* Settles what depends on the recording. A pipe names its events only as it is read. */
static int fit_options(const struct header *header, struct report_options *options)
{
    bool has_stacks = false;
    bool has_groups = false;

    vec_each(event, &header->events) {
        has_stacks |=
            event_samples(*event, PERF_SAMPLE_CALLCHAIN) || event_has_stack_copies(*event);
        has_groups |= (*event)->leader != (*event)->index;
    }
    if (!has_stacks && options->graph.required && options->graph.shape != GRAPH_NONE)
        return failure(EINVAL, "the recording has no call stacks to draw; record with -g, or "
                               "report without it");
    if (options->graph.order == ORDER_DEFAULT)
        options->graph.order = options->children ? ORDER_CALLER : ORDER_CALLEE;
    if (!has_stacks || options->branches == BRANCHES_COUNTED) {
        options->children = false;
        options->graph.shape = GRAPH_NONE;
    }
    if (has_groups && options->grouping == GROUP_ALL)
        options->grouping = GROUP_AS_RECORDED;
    return 0;
}

static void add_mismatched(const struct session *session, const struct report_options *options,
                           struct section *section)
{
    vec_each(member, &section->events) {
        struct sample_sum sum = session_mismatched(session, member->event);
        struct weight more = {options->by_memory ? sum.weight : sum.period, sum.samples};
        if (options->branches == BRANCHES_COUNTED)
            more = (struct weight){sum.branches, sum.branches};
        weight_add(&member->total, more);
    }
}

static int write_profile(const struct profile *profile, const struct report_options *options,
                         const struct sink *sink)
{
    AUTO(frame_table) struct frame_table *frames = NULL;
    CLEANUP(sections_release) struct sections sections = {0};
    AUTO_TEXT struct text output = {0};
    struct layout layout;

    TRY(layout_plan(options, &layout));
    TRY(frame_table_new(profile->session, layout.details, options, &frames));

    CLEANUP(labeler_release) struct labeler labeler;
    TRY(labeler_init(&labeler, profile, &layout, frames));
    TRY(divide(profile, options->grouping, &sections));
    TRY(chosen_hide_columns(profile->session, &layout, &output));
    if (!options->quiet)
        text_printf(&output, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
                    session_totals(profile->session)->lost_samples);

    for (size_t i = 0; i < sections.count; i++) {
        struct section *section = sections.items[i];
        if (!section || section->rows.count == 0)
            continue;
        TRY(section_sum(section, &labeler));
        if (!options->is_relative)
            add_mismatched(profile->session, options, section);
        TRY(order_entries(&layout, section, session_workers(profile->session)));
        TRY(print_section(section, &layout, frames, &output, sink));
        section_free(TAKE(sections.items[i]));
    }
    return sink_flush(sink, &output);
}

/* Settles what decides the default keys, before any sample is read. */
static int choose_mode(const struct session *session, struct report_options *options)
{
    const struct header *header = session_header(session);
    bool has_branches = header_has_feature(header, FEATURE_BRANCH_STACK) ||
                        session_options(session)->itrace.last_branch_size;

    options->has_pipeline_cycles = starts_with(header_string(header, FEATURE_ARCH), "ppc");
    options->only_tracepoints = HAVE_LIBTRACEEVENT;
    vec_each(event, &header->events)
        options->only_tracepoints &=
            (*event)->attr.type == PERF_TYPE_TRACEPOINT || event_is_dummy(*event);
    if (options->by_memory && options->branches == BRANCHES_COUNTED)
        return failure(EINVAL, "-b and --mem-mode cannot be used together");
    if (options->branches == BRANCHES_AS_RECORDED && has_branches && !options->by_memory)
        options->branches = BRANCHES_COUNTED;
    if (options->by_memory || options->branches == BRANCHES_COUNTED)
        options->children = false;
    return 0;
}

static int check_mode(const struct header *header, const struct report_options *options)
{
    uint64_t fields = 0;

    vec_each(event, &header->events)
        fields |= (*event)->attr.sample_type;
    if (options->branches == BRANCHES_COUNTED && !(fields & PERF_SAMPLE_BRANCH_STACK))
        return failure(EINVAL, "the recording has no branch stacks; record with -b, or report "
                               "with --no-branch-stack");
    if (options->by_memory && !(fields & PERF_SAMPLE_DATA_SRC))
        return failure(EINVAL, "the recording has no memory accesses; record with -d");
    return 0;
}

static struct profile_options profile_for(const struct layout *layout)
{
    const struct report_options *options = layout->options;
    struct profile_options wanted = {
        .stacks = layout->details & DETAIL_PARENT,
        .unnamed_addresses = !options->hides_unnamed,
        .threads = layout->details & (DETAIL_THREAD | DETAIL_PROCESS | DETAIL_OWNER),
        .cpus = layout->details & (DETAIL_CPU | DETAIL_SOCKET),
        .named_only = options->hides_unnamed,
        .unit = options->by_memory ? UNIT_WEIGHT : UNIT_PERIOD,
        .traits = layout->traits,
        .time_quantum = options->time_quantum ? options->time_quantum : DEFAULT_TIME_QUANTUM,
    };

    if (options->branches == BRANCHES_COUNTED)
        wanted.unit = UNIT_BRANCH;
    else
        wanted.stacks |= options->children || options->graph.shape != GRAPH_NONE;
    return wanted;
}

int report_write(struct session *session, const struct report_options *options,
                 const struct sink *sink)
{
    struct report_options fitted = *options;
    struct layout layout;

    TRY(choose_mode(session, &fitted));
    TRY(layout_plan(&fitted, &layout));

    AUTO(profile) struct profile *profile = NULL;
    struct profile_options wanted = profile_for(&layout);
    TRY(profile_collect(session, &wanted, &profile));
    TRY(check_mode(session_header(session), &fitted));
    if (profile->rows.count == 0) {
        const struct notifier *notifier = session_options(session)->notifier;
        if (session_has_filters(session))
            notify(notifier, "no sample matches the selection");
        else
            notify(notifier, "the recording has no samples; %s",
                   advice_for_more_samples(session_header(session)));
        return 0;
    }

    TRY(fit_options(session_header(session), &fitted));
    notify_progress(session_options(session)->notifier, "summing", 0, 0);
    int result = write_profile(profile, &fitted, sink);
    notify_progress(session_options(session)->notifier, NULL, 0, 0);
    return result < 0 ? result : quality_note(profile);
}

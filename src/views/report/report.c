#include "views/report/report.h"

#include "build_options.h"
#include "views/report/print.h"

#include <inttypes.h>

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
    if (!has_stacks) {
        options->children = false;
        options->graph.shape = GRAPH_NONE;
    }
    if (has_groups && options->grouping == GROUP_ALL)
        options->grouping = GROUP_AS_RECORDED;
    return 0;
}

static void add_mismatched(const struct session *session, struct section *section)
{
    vec_each(member, &section->events) {
        struct sample_sum sum = session_mismatched(session, member->event);
        member->total.period += sum.period;
        member->total.samples += sum.samples;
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
    TRY(frame_table_new(profile->session, layout.details, options->graph.key, &frames));
    TRY(divide(profile, options->grouping, &sections));
    if (!options->quiet)
        text_printf(&output, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
                    session_totals(profile->session)->lost_samples);

    for (size_t i = 0; i < sections.count; i++) {
        struct section *section = sections.items[i];
        if (!section || section->rows.count == 0)
            continue;
        TRY(section_sum(section, frames, options));
        if (!options->is_relative)
            add_mismatched(profile->session, section);
        layout_sort(&layout, section);
        TRY(print_section(section, &layout, frames, &output, sink));
        section_free(TAKE(sections.items[i]));
    }
    return sink_flush(sink, &output);
}

int report_write(struct session *session, const struct report_options *options,
                 const struct sink *sink)
{
    struct report_options fitted = *options;
    struct layout layout;

    fitted.only_tracepoints = HAVE_LIBTRACEEVENT;
    vec_each(event, &session_header(session)->events)
        fitted.only_tracepoints &=
            (*event)->attr.type == PERF_TYPE_TRACEPOINT || event_is_dummy(*event);
    TRY(layout_plan(&fitted, &layout));

    AUTO(profile) struct profile *profile = NULL;
    struct profile_options wanted = {
        .stacks = options->children || options->graph.shape != GRAPH_NONE,
        .unnamed_addresses = true,
        .threads = layout.details & (DETAIL_THREAD | DETAIL_PROCESS),
        .cpus = layout.details & DETAIL_CPU,
        .traces = layout.details & DETAIL_TRACE,
    };
    TRY(profile_collect(session, &wanted, &profile));
    if (profile->rows.count == 0) {
        notify(
            session_options(session)->notifier,
            session_has_filters(session)
                ? "no sample matches the selection"
                : "the recording has no samples; record for longer, or sample more often with -F");
        return 0;
    }

    TRY(fit_options(session_header(session), &fitted));
    notify_progress(session_options(session)->notifier, "summing", 0, 0);
    int result = write_profile(profile, &fitted, sink);
    notify_progress(session_options(session)->notifier, NULL, 0, 0);
    return result;
}

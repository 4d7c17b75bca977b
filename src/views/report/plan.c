#include "views/report/plan.h"

#include "views/advice.h"
#include "views/report/blocks.h"
#include "views/report/layout.h"

enum {
    DEFAULT_TIME_QUANTUM = 100 * 1000 * 1000
};

/* As in perf, only --no-children itself turns the call graphs around. */
static void drop_children(struct report_options *options)
{
    if (options->children && options->graph.order == ORDER_DEFAULT)
        options->graph.order = ORDER_CALLER;
    options->children = false;
}

static int choose_mode(const struct session *session, struct report_options *options)
{
    const struct header *header = session_header(session);
    bool has_branches = header_has_feature(header, FEATURE_BRANCH_STACK) ||
                        session_options(session)->itrace.last_branch_size ||
                        session_options(session)->itrace.added_last_branch_size;
    const char *architecture = header_string(header, FEATURE_ARCH);

    options->has_pipeline_cycles = starts_with(architecture, "ppc");
    options->has_retire_latency = options->is_mem_report && strstr(architecture, "86");
    options->formats = session_formats(session);
    options->shows_wall_time = session_shows_wall_time(session);
    if (options->latency == LATENCY_FIRST)
        TRY(header_check_switches(header));
    else if (header_has_waits(header) || header_check_switches(header) < 0)
        options->latency = LATENCY_HIDDEN;
    options->only_tracepoints = true;
    vec_each(event, &header->events)
        options->only_tracepoints &=
            (*event)->attr.type == PERF_TYPE_TRACEPOINT || event_is_dummy(*event);
    if (options->shows_blocks)
        options->branches = BRANCHES_COUNTED;
    else if (options->graph.wants_branches && options->branches == BRANCHES_AS_RECORDED)
        options->branches = BRANCHES_IGNORED;
    if (options->by_memory && options->branches == BRANCHES_COUNTED)
        return failure(EINVAL, "-b and --mem-mode cannot be used together");
    if (options->shows_wall_time && (options->by_memory || options->branches == BRANCHES_COUNTED ||
                                     options->grouping == GROUP_ALL))
        return failure(EINVAL,
                       "-b, --mem-mode and --group cannot be used with " WALL_TIME_EVENT_NAME);
    if (options->shows_wall_time) {
        options->branches = BRANCHES_IGNORED;
        options->grouping = GROUP_NONE;
    }
    if (options->branches == BRANCHES_AS_RECORDED && has_branches && !options->by_memory)
        options->branches = BRANCHES_COUNTED;
    if (options->by_memory || options->branches == BRANCHES_COUNTED || options->is_hierarchy)
        drop_children(options);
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
        return failure(EINVAL, "the recording has no memory accesses; record with -d, or with "
                               "'perk mem record' or 'perk c2c record'");
    return 0;
}

int report_plan(const struct session *session, struct report_options *options,
                struct profile_options *wanted)
{
    struct layout layout;

    TRY(choose_mode(session, options));
    TRY(layout_plan(options, &layout));
    if (layout.traits & TRAIT_STATIC_DATA) /* a caller did not touch the data */
        drop_children(options);
    *wanted = (struct profile_options){
        .stacks = layout.details & DETAIL_PARENT || options->leaves,
        .unnamed_addresses = !options->hides_unnamed,
        .threads = layout.details & (DETAIL_THREAD | DETAIL_PROCESS | DETAIL_OWNER),
        .cpus = layout.details & (DETAIL_CPU | DETAIL_SOCKET),
        .named_only = options->hides_unnamed,
        .unit = options->by_memory ? UNIT_WEIGHT : UNIT_PERIOD,
        .traits = options->shows_blocks ? TRAITS_OF_BLOCKS : layout.traits,
        .fields = layout.fields,
        .time_quantum = options->time_quantum ? options->time_quantum : DEFAULT_TIME_QUANTUM,
    };

    if (options->branches == BRANCHES_COUNTED)
        wanted->unit = UNIT_BRANCH;
    else
        wanted->stacks |= options->children || options->graph.shape != GRAPH_NONE;
    return 0;
}

int report_fit(const struct header *header, struct report_options *options)
{
    bool has_stacks = false;
    bool has_groups = false;

    TRY(check_mode(header, options));
    vec_each(event, &header->events) {
        has_stacks |= event_has_stacks(*event) || (options->graph.wants_branches &&
                                                   event_samples(*event, PERF_SAMPLE_BRANCH_STACK));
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

void report_fit_latency(const struct profile *profile, struct report_options *options)
{
    uint64_t samples = 0;
    uint64_t parallel = 0;

    if (options->latency != LATENCY_IF_PARALLEL || strstr(options->sort ?: "", "latency"))
        return;
    vec_each(event, &session_header(profile->session)->events) {
        struct sample_sum hidden = session_mismatched(profile->session, *event);
        samples += hidden.samples;
        parallel += hidden.parallel_samples;
    }
    vec_each(row, &profile->rows) {
        samples += row->samples;
        parallel += profile_parallelism(profile, row) > 1 ? row->samples : 0;
    }
    if (profile->traits & TRAIT_PARALLELISM && parallel <= samples / 100)
        options->latency = LATENCY_HIDDEN;
}

int report_explain_emptiness(const struct session *session, const struct report_options *options)
{
    const struct notifier *notifier = session_options(session)->notifier;

    TRY(check_mode(session_header(session), options));
    if (session_has_filters(session))
        notify(notifier, "no sample matches the selection");
    else
        notify(notifier, "the recording has no samples; %s", advice_when_empty(session));
    return 0;
}

#include "cli/commands/report.h"

#include "cli/command.h"
#include "views/inspect/inspect.h"

static int store_time_quantum(void *field, struct flag_use use)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t digits = strspn(use.value, "0123456789");
    const char *unit = use.value + digits + strspn(use.value + digits, " ");
    uint64_t count = digits ? strtoull(use.value, NULL, 10) : 0;
    uint64_t scale = 1;

    for (size_t i = 0; count && i < COUNT_OF(units); i++, scale *= 1000)
        if ((!*unit || strcmp(unit, units[i]) == 0) &&
            !__builtin_mul_overflow(count, scale, (uint64_t *)field))
            return 0;
    return failure(EINVAL, "'%s' is not a time above 0 in s, ms, us or ns", use.value);
}

#define AT IN_REPORT

const struct flag common_report_flags[] = {
    {'F', "fields", VALUE_REQUIRED, "KEYS", store_string, AT(report.fields),
     "the columns to show; +KEYS adds to the usual ones"},
    {'g', "call-graph", VALUE_IF_PRESENT, "WORDS", store_graph, AT(report.graph),
     "how to draw call graphs, with commas between:\n"
     "graph, fractal, flat, folded or none;\n"
     "a threshold in percent (0.5), then a print limit;\n"
     "caller or callee; function, address or srcline;\n"
     "percent, period or count; branch adds the last branches"},
    {0, "no-call-graph", VALUE_NONE, NULL, store_enum, AT(report.graph.shape),
     "the same as -g none", .on = GRAPH_NONE, .off = GRAPH_TREE},
    {'G', "inverted", VALUE_NONE, NULL, store_bool, AT(inverted), "the same as -g caller"},
    {0, "show-cpu-utilization", VALUE_NONE, NULL, store_bool, AT(report.show_modes),
     "add columns for the kernel's and user space's share"},
    {0, "showcpuutilization", VALUE_NONE, NULL, store_bool, AT(report.show_modes), "the same"},
    {0, "symbol-filter", VALUE_REQUIRED, "TEXT", store_string, AT(report.name_part),
     "only the entries of functions that have this in their names"},
    {0, "socket-filter", VALUE_REQUIRED, "N", store_string, AT(input.selection.socket),
     "only samples on this processor package"},
    {'U', "hide-unresolved", VALUE_NONE, NULL, store_bool, AT(report.hides_unnamed),
     "leave out samples and frames that have no symbol"},
    {0, "parallelism", VALUE_REQUIRED, "LEVELS", store_string, AT(input.selection.parallelism),
     "only samples while so many threads ran, as in 1,4-8"},
    {0, "time-quantum", VALUE_REQUIRED, "TIME", store_time_quantum, AT(report.time_quantum),
     "the slice of the key time (100ms)"},
    {0, "ns", VALUE_NONE, NULL, store_bool, AT(report.nanoseconds), "show times in nanoseconds"},
    {0, "full-source-path", VALUE_NONE, NULL, store_bool, AT(report.full_paths),
     "show source files with their folders"},
    {0, "group", VALUE_NONE, NULL, store_enum, AT(report.grouping),
     "show events side by side; --no-group parts a group", .on = GROUP_ALL, .off = GROUP_NONE},
    {0, "skip-empty", VALUE_NONE, NULL, store_bool, AT(report.skips_empty),
     "leave out the events of a group that have no samples"},
    COLOUR_FLAG(AT(report.has_colours)),
    {0, "stats", VALUE_NONE, NULL, store_bool, AT(shows_stats), "count the records of each type"},
    {0, "tasks", VALUE_NONE, NULL, store_bool, AT(shows_tasks), "list the threads"},
    {0, "mmaps", VALUE_NONE, NULL, store_bool, AT(shows_mappings),
     "list the threads with their mappings"},
    MODULES_FLAG,
    UNWIND_STYLE_FLAG,
    INERT_FLAG(0, "addr2line-style", VALUE_REQUIRED, "LIBRARY", "perk reads lines by itself"),
    {0},
};

static const struct flag report_flags[] = {
    {'p', "parent", VALUE_REQUIRED, "REGEX", store_string, AT(report.parent),
     "add a column with the caller that matches"},
    {'x', "exclude-other", VALUE_NONE, NULL, store_bool, AT(report.hides_orphans),
     "hide samples that have no such caller"},
    {'b', "branch-stack", VALUE_NONE, NULL, store_enum, AT(report.branches),
     "count branches, the default if they were recorded", .on = BRANCHES_COUNTED,
     .off = BRANCHES_IGNORED},
    {0, "total-cycles", VALUE_NONE, NULL, store_bool, AT(report.shows_blocks),
     "show the blocks of code between branches, by their cycles"},
    {0, "mem-mode", VALUE_NONE, NULL, store_bool, AT(report.by_memory),
     "show memory accesses, by their cost"},
    {0, "latency", VALUE_NONE, NULL, store_enum, AT(report.latency),
     "rank by the share of elapsed time, not of CPU time;\n--no-latency hides that column",
     .on = LATENCY_FIRST, .off = LATENCY_HIDDEN},
    {'T', "threads", VALUE_NONE, NULL, store_bool, AT(shows_threads),
     "also show each thread's counts, from 'record -s'"},
    {0, "pretty", VALUE_REQUIRED, "STYLE", store_either, AT(has_raw_threads),
     "for -T: normal, or raw for a line for each count", .words = {"raw", "normal"}},
    {'t', "field-separator", VALUE_REQUIRED, "TEXT", store_string, AT(report.separator),
     "put this between columns"},
    {'D', "dump-raw-trace", VALUE_NONE, NULL, store_bool, AT(dumps),
     "print every record, then count them"},
    {0, "disable-order", VALUE_NONE, NULL, store_bool, AT(input.selection.keeps_stored_order),
     "for -D: take the records as they are stored, not by time"},
    {0},
};

static const char *flag_that_needs_text(const struct report_command_options *options)
{
    const struct given_flag flags[] = {
        {options->dumps, "-D"},
        {options->shows_stats, "--stats"},
        {options->shows_tasks, "--tasks"},
        {options->shows_mappings, "--mmaps"},
        {options->header.shows_header, "--header"},
        {options->header.shows_only_header, "--header-only"},
        {options->header.with_topology, "--show-info"},
        {0},
    };

    return flags_first_given(flags) ?: browse_flag_that_needs_text(&options->report);
}

static int show(struct report_command_options *options, struct session *session)
{
    if (options->shows_stats || options->dumps)
        return inspect_records(session, options->dumps, &console_stdout);
    if (options->shows_tasks || options->shows_mappings)
        return inspect_tasks(session, options->shows_mappings, &console_stdout);
    return report_write(session, &options->report, &console_stdout);
}

int report_command_run(struct report_command_options *options)
{
    AUTO(session) struct session *session = NULL;

    options->report.quiet = console_is_quiet();
    options->input.selection.adds_branches = options->report.graph.wants_branches;
    if (options->shows_threads)
        options->report.threads = options->has_raw_threads ? THREADS_RAW : THREADS_BY_EVENT;
    if (options->input.selection.keeps_stored_order && !options->dumps && !options->shows_stats)
        return failure(EINVAL, "--disable-order is for -D; names are right only in time order");
    if (options->inverted)
        options->report.graph.order = ORDER_CALLER;
    if ((options->shows_stats || options->dumps) &&
        (options->shows_tasks || options->shows_mappings))
        return failure(EINVAL, "--tasks and --mmaps cannot be used with --stats or -D");

    int browses = browse_is_wanted(options->output, flag_that_needs_text(options));
    TRY(browses);
    TRY(annotation_flags_check(&options->annotation, browses));
    options->input.itrace.is_off |= options->dumps; /* a dump shows the packets instead */
    options->input.defers_damage = true;
    TRY(input_open(&options->input, &session));
    TRY(header_show(&options->header, session));
    if (options->header.shows_only_header)
        return 0;

    int result = browses ? browse_report(session, &options->report, &options->annotation)
                         : show(options, session);
    return session_check_damage(session) ?: result;
}

static int run_report(const struct invocation *invocation)
{
    return report_command_run(invocation->options);
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where a recording's samples fell",
    .usage = "[FLAGS]",
    .syntax =
        {
            .groups = REPORT_FLAG_GROUPS(report_flags),
            .unsupported = "--gtk --samples --show-ref-call-graph",
        },
    .options_size = sizeof(struct report_command_options),
    .defaults =
        &(const struct report_command_options){
            .report = {.children = true,
                       .latency = LATENCY_IF_PARALLEL,
                       .graph.threshold = DEFAULT_THRESHOLD},
        },
    .add_help = report_describe_keys,
    .run = run_report,
};

#include "stat/stat.h"
#include "base/clock.h"
#include "base/parse.h"
#include "base/path.h"
#include "cli/command.h"
#include "cli/flags/inert.h"
#include "cli/input.h"
#include "cli/recording.h"
#include "cli/stat_log.h"
#include "kernel/pmu.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/wait.h>

typedef VEC(struct flag_use) flag_uses;

struct stat_command_options {
    struct stat_options stat;
    flag_uses event_flags; /* -e and --filter wait for --metric-file, which may follow them */
    unsigned detail;
    bool no_events;
    bool all_user;
    bool all_kernel;
    bool quiet;
    enum event_choice big_numbers;
    const char *each_cgroup;
    const char *core_kind;
    const char *pmu;
    struct formatted_path core_pmu;
    bool topdown;
    bool transaction;
    uint64_t topdown_level;
    enum event_choice metric_only;

    const char *input;
    bool is_strict;
    struct stat_log_options log;
};

static int store_for_later(void *field, struct flag_use use)
{
    return vec_push((flag_uses *)field, use);
}

static int store_detail(void *field, struct flag_use use)
{
    unsigned *detail = field;
    *detail = use.negated ? 0 : *detail + 1;
    return 0;
}

static int store_milliseconds(void *field, struct flag_use use)
{
    uint64_t *time = field;
    if (parse_unsigned(use.value, time) < 0 || *time > UINT32_MAX)
        return failure(EINVAL, "'%s' is not a number of milliseconds from 0 to %u", use.value,
                       UINT32_MAX);
    *time *= NS_PER_MS;
    return 0;
}

static int store_start(void *field, struct flag_use use)
{
    *(uint64_t *)field = STAT_FOREVER;
    return strcmp(use.value, "-1") == 0 ? 0 : store_milliseconds(field, use);
}

static int store_cache(void *field, struct flag_use use)
{
    struct stat_options *stat = field;
    const char *level = use.value;

    if (level && (strlen(level) != 2 || !strchr("Ll", level[0]) || !strchr("1234", level[1])))
        return failure(EINVAL, "'%s' is not one of L1, L2, L3 and L4", level);
    stat->cache_level = level ? level[1] - '0' : 0;
    stat->style.split = SPLIT_CACHE;
    return 0;
}

static int store_repeats(void *field, struct flag_use use)
{
    uint64_t *repeats = field;
    TRY(parse_unsigned(use.value, repeats));
    *repeats = *repeats ?: STAT_FOREVER;
    return 0;
}

static int store_metrics(void *field, struct flag_use use)
{
    return names_split(field, use.value, ",");
}

static int store_tables(void *field, struct flag_use use)
{
    struct vendor_tables **tables = field;

    if (*tables)
        return failure(EINVAL, "give it once; a folder can hold several files");
    return vendor_tables_load(use.value, tables);
}

static int store_separator(void *field, struct flag_use use)
{
    *(const char **)field = strcmp(use.value, "\\t") == 0 ? "\t" : use.value;
    return 0;
}

#define FIELD(name) offsetof(struct stat_command_options, name)

static const struct flag counting_flags[] = {
    {'e', "event", VALUE_REQUIRED, "EVENTS", store_for_later, FIELD(event_flags), "what to count"},
    {0, "filter", VALUE_REQUIRED, "FILTER", store_for_later, FIELD(event_flags),
     "count only matching hits of the tracepoints before it"},
    {'d', "detailed", VALUE_NONE, NULL, store_detail, FIELD(detail),
     "add cache events; up to three times"},
    {'n', "null", VALUE_NONE, NULL, store_bool, FIELD(no_events), "measure only the time"},
    {'i', "no-inherit", VALUE_NONE, NULL, store_bool, FIELD(stat.no_inherit),
     "leave out new threads and children"},
    {0, "all-user", VALUE_NONE, NULL, store_bool, FIELD(all_user), "count in user space only"},
    {0, "all-kernel", VALUE_NONE, NULL, store_bool, FIELD(all_kernel), "count in the kernel only"},
    {0, "cputype", VALUE_REQUIRED, "KIND", store_string, FIELD(core_kind),
     "count only on this kind of core, as in core or atom"},
    {0, "pmu-filter", VALUE_REQUIRED, "PMU", store_string, FIELD(pmu),
     "of the PMUs that have an event, count only on this one"},
    {0, "for-each-cgroup", VALUE_REQUIRED, "NAMES", store_string, FIELD(each_cgroup),
     "count every event in each of these cgroups,\nor in those that match regular expressions"},
    {0, "per-cache", VALUE_ATTACHED, "LEVEL", store_cache, FIELD(stat),
     "show each cache of a level, as in L2 (default: the last)"},
    {0, "per-cluster", VALUE_NONE, NULL, store_enum, FIELD(stat.style.split),
     "show each cluster of cores", .on = SPLIT_CLUSTER, .off = SPLIT_NONE},
    {'r', "repeat", VALUE_REQUIRED, "N", store_repeats, FIELD(stat.repeats),
     "show the mean and spread of N runs; 0 runs for ever"},
    {0, "table", VALUE_NONE, NULL, store_bool, FIELD(stat.style.lists_runs),
     "with -r, list the time of each run"},
    {0, "pre", VALUE_REQUIRED, "COMMAND", store_string, FIELD(stat.before_run),
     "run this before each run"},
    {0, "post", VALUE_REQUIRED, "COMMAND", store_string, FIELD(stat.after_run),
     "run this after each run"},
    {'S', "sync", VALUE_NONE, NULL, store_bool, FIELD(stat.sync), "call sync() before each run"},
    {'D', "delay", VALUE_REQUIRED, "MS", store_start, FIELD(stat.delay),
     "start counting this late, or with -1 not until enabled"},
    {0, "control", VALUE_REQUIRED, "CHANNELS", store_string, FIELD(stat.control),
     "take enable, disable, stop and ping\nfrom fifo:COMMANDS[,ACKS] or fd:COMMANDS[,ACKS]"},
    {0, "timeout", VALUE_REQUIRED, "MS", store_milliseconds, FIELD(stat.timeout),
     "stop counting after this long, and end the command"},
    {'I', "interval-print", VALUE_REQUIRED, "MS", store_milliseconds, FIELD(stat.interval),
     "print the counts of each interval"},
    {0, "interval-count", VALUE_REQUIRED, "N", store_unsigned, FIELD(stat.interval_count),
     "stop counting after N intervals"},
    {0, "interval-clear", VALUE_NONE, NULL, store_bool, FIELD(stat.style.clears_screen),
     "clear the screen before each interval"},
    {0, "summary", VALUE_NONE, NULL, store_bool, FIELD(stat.summary),
     "print the totals after the intervals"},
    {0, "no-csv-summary", VALUE_NONE, NULL, store_bool, FIELD(stat.style.no_summary_label),
     "with -x, do not start those lines with 'summary'"},
    {0, "no-merge", VALUE_NONE, NULL, store_bool, FIELD(stat.style.no_merge),
     "do not sum an event over the uncore PMUs that have it"},
    {'T', "transaction", VALUE_NONE, NULL, store_bool, FIELD(transaction),
     "show the metrics of transactional memory"},
    {0, "smi-cost", VALUE_NONE, NULL, store_bool, FIELD(stat.freezes_in_smi),
     "show the share of cycles in system management interrupts"},
    {0, "metric-no-group", VALUE_NONE, NULL, store_bool, FIELD(stat.metric_options.no_group),
     "let the events of a metric run at different times"},
    {0, "metric-no-merge", VALUE_NONE, NULL, store_bool, FIELD(stat.metric_options.no_merge),
     "give each metric events of its own"},
    {0, "percore-show-thread", VALUE_NONE, NULL, store_bool, FIELD(stat.style.shows_siblings),
     "with -A, show the sum of a 'percore' event for each CPU of the core"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, FIELD(stat.verbose),
     "say why an event is not supported"},
    {0, "quiet", VALUE_NONE, NULL, store_bool, FIELD(quiet), "print only errors"},
    INERT_FLAG(0, "affinity", VALUE_NONE, NULL, "perk reads all counters from where it runs"),
    {0},
};

static const struct flag printing_flags[] = {
    {'A', "no-aggr", VALUE_NONE, NULL, store_enum, FIELD(stat.style.split), "show each CPU",
     .on = SPLIT_CPU, .off = SPLIT_NONE},
    {0, "hybrid-merge", VALUE_NONE, NULL, store_bool, FIELD(stat.style.hybrid_merge),
     "sum an event over the kinds of core"},
    {0, "per-core", VALUE_NONE, NULL, store_enum, FIELD(stat.style.split), "show each core",
     .on = SPLIT_CORE, .off = SPLIT_NONE},
    {0, "per-die", VALUE_NONE, NULL, store_enum, FIELD(stat.style.split), "show each die",
     .on = SPLIT_DIE, .off = SPLIT_NONE},
    {0, "per-socket", VALUE_NONE, NULL, store_enum, FIELD(stat.style.split), "show each socket",
     .on = SPLIT_SOCKET, .off = SPLIT_NONE},
    {0, "per-node", VALUE_NONE, NULL, store_enum, FIELD(stat.style.split), "show each NUMA node",
     .on = SPLIT_NODE, .off = SPLIT_NONE},
    {0, "per-thread", VALUE_NONE, NULL, store_enum, FIELD(stat.style.split), "show each thread",
     .on = SPLIT_THREAD, .off = SPLIT_NONE},
    {0, "scale", VALUE_NONE, NULL, store_inverted_bool, FIELD(stat.style.no_scale),
     "--no-scale shows multiplexed counts as they were read"},
    {'x', "field-separator", VALUE_REQUIRED, "TEXT", store_separator, FIELD(stat.style.separator),
     "print CSV with this separator"},
    {'j', "json-output", VALUE_NONE, NULL, store_bool, FIELD(stat.style.json),
     "print a JSON object on each line"},
    {'B', "big-num", VALUE_NONE, NULL, store_enum, FIELD(big_numbers),
     "group digits if the locale does (default); --no-big-num does not", .on = EVENT_ON,
     .off = EVENT_OFF},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, FIELD(log.path),
     "print to a file, not to standard error"},
    {0, "append", VALUE_NONE, NULL, store_bool, FIELD(log.appends), "add to the end of that file"},
    {0, "log-fd", VALUE_REQUIRED, "FD", store_string, FIELD(log.fd), "print to this descriptor"},
    {0},
};

static const struct flag metric_flags[] = {
    {'M', "metrics", VALUE_REQUIRED, "METRICS", store_metrics, FIELD(stat.metric_options.requested),
     "show these metrics or groups of them; see 'perk list metric'"},
    {0, "topdown", VALUE_NONE, NULL, store_bool, FIELD(topdown),
     "show what the processor's time went to, and what to record next"},
    {0, "td-level", VALUE_REQUIRED, "N", store_unsigned, FIELD(topdown_level),
     "--topdown, down to this level (default: 1)"},
    {0, "metric-only", VALUE_NONE, NULL, store_enum, FIELD(metric_only),
     "show metrics in columns, without the counts", .on = EVENT_ON, .off = EVENT_OFF},
    {0, "metric-no-threshold", VALUE_NONE, NULL, store_bool,
     FIELD(stat.metric_options.no_threshold), "count no event that only a threshold needs"},
    {0, "metric-file", VALUE_REQUIRED, "FILE", store_tables, FIELD(stat.metric_options.tables),
     "take metrics and events from this JSON file or folder of pmu-events"},
    {0},
};

static const struct flag report_flags[] = {
    {'i', "input", VALUE_REQUIRED, "FILE", store_sole_input, FIELD(input),
     "what to read (default: perf.data, or a pipe on standard input)"},
    {0, "strict", VALUE_NONE, NULL, store_bool, FIELD(is_strict), STRICT_HELP},
    {0},
};

static const struct flag_group stat_flag_groups[] = {{counting_flags, 0},
                                                     {metric_flags, 0},
                                                     {target_flags, FIELD(stat.target)},
                                                     {printing_flags, 0},
                                                     {0}};
static const struct flag_group stat_report_flag_groups[] = {
    {report_flags, 0}, {metric_flags, 0}, {printing_flags, 0}, {0}};

static bool locale_groups_digits(void)
{
    locale_t locale = newlocale(LC_NUMERIC_MASK, "", NULL);
    if (!locale)
        return false;
    bool groups = *nl_langinfo_l(THOUSEP, locale);
    freelocale(locale);
    return groups;
}

static int refuse_if(bool is_wrong, const char *message)
{
    return is_wrong ? failure(EINVAL, "%s", message) : 0;
}

static int settle_style(struct stat_command_options *options)
{
    struct stat_style *style = &options->stat.style;
    bool is_for_people = !style->separator && !style->json;

    TRY(refuse_if(style->separator && style->json, "use either -x or -j"));
    TRY(refuse_if(!is_for_people && options->big_numbers == EVENT_ON,
                  "-x and -j never group digits; leave out -B"));
    TRY(refuse_if(options->log.path && options->log.fd, "use either -o or --log-fd"));
    style->groups_digits =
        is_for_people && options->big_numbers != EVENT_OFF && locale_groups_digits();
    return 0;
}

static int settle_metrics(struct stat_command_options *options)
{
    struct stat_options *stat = &options->stat;
    struct metric_options *metrics = &stat->metric_options;

    if (options->topdown || options->topdown_level)
        metrics->topdown_level = (unsigned)MIN(options->topdown_level ?: 1, UINT_MAX);
    /* As in perf, since their further events would make the shares take turns. */
    metrics->no_threshold |= metrics->topdown_level && !metrics->requested.list.count;
    if (options->transaction)
        TRY(names_add(&metrics->requested, mem_strdup("transaction")));
    if (stat->freezes_in_smi)
        TRY(names_add(&metrics->requested, mem_strdup("smi")));
    stat->style.metric_only = options->metric_only ? options->metric_only == EVENT_ON
                                                   : metrics->topdown_level || stat->freezes_in_smi;
    return refuse_if(options->no_events &&
                         (metrics_are_requested(metrics) || stat->style.metric_only),
                     "metrics need events; leave out -n");
}

static int parse_events(struct stat_command_options *options)
{
    struct event_specs *specs = &options->stat.events;

    specs->notifier = &console_notifier;
    specs->tables = options->stat.metric_options.tables;
    vec_each(use, &options->event_flags) {
        bool is_event = use->flag->letter == 'e';
        int result =
            is_event ? event_specs_parse(specs, use->value) : event_specs_filter(specs, use->value);
        if (result < 0)
            return failure_context(result, "%s", is_event ? "-e" : "--filter");
    }
    return 0;
}

static int settle_events(struct stat_command_options *options, bool has_command)
{
    struct stat_options *stat = &options->stat;
    struct event_specs *events = &stat->events;
    bool has_metrics = metrics_are_requested(&stat->metric_options);
    bool counts_cpus = options->each_cgroup || target_names_cpus(&stat->target) ||
                       (!has_command && !target_names_threads(&stat->target));
    const char *kind = options->core_kind;

    TRY(refuse_if(options->all_user && options->all_kernel,
                  "use either --all-user or --all-kernel"));
    TRY(refuse_if(has_metrics && stat->target.cgroups.list.count > 1,
                  "metrics take one cgroup with -G; use --for-each-cgroup for several"));
    if (kind)
        options->core_pmu = format_path("%s%s", pmu_exists(kind) ? "" : "cpu_", kind);
    stat->metric_options.pmu = kind ? options->core_pmu.text : options->pmu;
    if (has_metrics)
        TRY(stat_add_metrics(stat, counts_cpus));
    if (!options->no_events)
        TRY(stat_complete_events(events, options->detail));
    if (kind)
        TRY(stat_keep_pmu(events, options->core_pmu.text));
    if (options->pmu)
        TRY(stat_keep_pmu(events, options->pmu));
    if (!has_metrics && stat->style.metric_only)
        TRY(stat_add_metrics(stat, counts_cpus));
    vec_each(spec, &events->list) {
        if (spec->has_chosen_levels || (!options->all_user && !options->all_kernel))
            continue;
        spec->attr.exclude_user = options->all_kernel;
        spec->attr.exclude_kernel = options->all_user;
        spec->has_chosen_levels = true;
    }
    return refuse_if(options->stat.target.cgroups.list.count > events->written_count,
                     "-G names more cgroups than there are events");
}

static int settle_target(struct stat_options *stat, bool has_command)
{
    struct target_options *target = &stat->target;
    bool names_threads = target_names_threads(target);
    bool is_all_uncore = stat->events.list.count; /* then no event can be told apart by task */

    target_flags_note_overrides(target);
    vec_each(spec, &stat->events.list)
        is_all_uncore &= spec->is_uncore;
    if (!names_threads && !target_names_cpus(target))
        target->all_cpus = !has_command || is_all_uncore;

    if (stat->style.split == SPLIT_THREAD)
        return refuse_if(!names_threads &&
                             (!target->all_cpus || target->cpus || target->cgroups.list.count),
                         "--per-thread needs -p, -t, -u, or -a without -C and -G");
    return refuse_if(stat->style.split != SPLIT_NONE &&
                         (names_threads || !target_names_cpus(target)),
                     "-A, --per-core, --per-cache, --per-cluster, --per-die, --per-socket and "
                     "--per-node need -a or -C");
}

/* Refuses flags that contradict each other, and fills in what follows from them. */
static int settle(struct stat_command_options *options, bool has_command)
{
    struct stat_options *stat = &options->stat;
    bool repeats = stat->repeats > 1;

    TRY(refuse_if(stat->interval_count && !stat->interval, "--interval-count needs -I"));
    TRY(refuse_if(stat->style.clears_screen && !stat->interval, "--interval-clear needs -I"));
    TRY(refuse_if(stat->style.lists_runs && (!repeats || stat->repeats == STAT_FOREVER),
                  "--table needs -r with 2 or more runs"));
    TRY(refuse_if(repeats && stat->interval && stat->summary,
                  "--summary is for a single run; leave out -r"));
    TRY(refuse_if(repeats && stat->recording, "a recording holds a single run; leave out -r"));
    TRY(refuse_if(options->no_events && stat->recording && !stat->events.list.count,
                  "a recording needs an event; leave out -n"));
    TRY(refuse_if(stat->recording && (stat->style.split > SPLIT_THREAD || options->each_cgroup),
                  "a recording cannot hold --per-cache, --per-cluster or --for-each-cgroup"));
    TRY(refuse_if(stat->delay == STAT_FOREVER && !stat->control, "-D -1 needs --control"));
    TRY(refuse_if(options->each_cgroup && stat->target.cgroups.list.count,
                  "use either -G or --for-each-cgroup"));
    TRY(settle_style(options));
    TRY(settle_metrics(options));
    TRY(settle_events(options, has_command));
    stat->counts_each_cgroup = options->each_cgroup;
    if (options->each_cgroup)
        TRY(target_match_cgroups(&stat->target.cgroups, options->each_cgroup));
    return settle_target(stat, has_command);
}

/* A note among the lines of -x or -j would break the program that reads them. */
static const struct notifier *choose_notifier(const struct stat_command_options *options)
{
    const struct stat_options *stat = &options->stat;
    bool is_parsed = stat_log_is_standard_error(&options->log) &&
                     (stat->style.separator || stat->style.json) && !isatty(STDERR_FILENO);

    return is_parsed && !stat->verbose ? NULL : &console_notifier;
}

static int open_log(struct stat_log *log, struct stat_command_options *options)
{
    TRY(stat_log_open(log, &options->log, !options->stat.style.json));
    options->stat.style.has_colors = isatty(log->fd);
    return 0;
}

static int count(struct stat_command_options *options, char *const *command)
{
    struct stat_options *stat = &options->stat;
    CLEANUP(stat_log_release) struct stat_log log = {0};

    if (options->quiet)
        console_be_quiet();
    stat->notifier = choose_notifier(options);
    /* They wait for --metric-file, but a bad one is still a mistake in the flags. */
    if (parse_events(options) < 0)
        return console_show_failure(EXIT_USAGE);
    TRY(settle(options, *command));
    TRY(open_log(&log, options));
    stat->sink = options->quiet ? NULL : &log.sink;

    struct held_signals signals;
    struct record_result result = {0};
    TRY(signals_hold(&signals));
    int outcome = stat_run(stat, command, signals.fd, &result.wait_status);
    signals_release(&signals);
    if (outcome >= 0 && WIFSIGNALED(result.wait_status))
        signals_die_of(WTERMSIG(result.wait_status));
    return outcome == -EPIPE ? outcome : recording_exit_status(outcome, &result);
}

static int print_help(const char *usage, const struct flag_syntax *syntax)
{
    AUTO_TEXT struct text help = {0};

    text_printf(&help, "usage: perk stat %s\n\n", usage);
    flags_describe(syntax, &help);
    return sink_flush(&console_stdout, &help);
}

/* After the word "record", -o names the recording. */
static int run_record(const struct invocation *invocation)
{
    struct stat_command_options *options = invocation->options;
    const char *log_path = TAKE(options->log.path);

    int result = flags_parse(&stat_command.syntax, invocation->words + 1, options);
    if (result == FLAGS_HELP_WANTED)
        return print_help("record [-o perf.data] [FLAGS] [--] [COMMAND]", &stat_command.syntax);
    TRY(result);
    if (options->quiet)
        console_be_quiet();
    options->stat.recording = options->log.path ?: output_default(RECORD_DEFAULT_OUTPUT);
    options->log.path = log_path;
    options->stat.command_line = invocation->command_line;
    return count(options, invocation->words + 1);
}

static int run_report(const struct invocation *invocation)
{
    const struct flag_syntax syntax = {.groups = stat_report_flag_groups,
                                       .unsupported = "--per-cache --per-cluster"};
    struct stat_command_options *options = invocation->options;
    CLEANUP(stat_log_release) struct stat_log log = {0};
    char **words = invocation->words + 1;

    int result = flags_parse(&syntax, words, options);
    if (result == FLAGS_HELP_WANTED)
        return print_help("report [FLAGS]", &syntax);
    TRY(result);
    if (*words)
        return failure(EINVAL, "unexpected argument '%s'; name the recording with -i", *words);
    TRY(settle_style(options));
    TRY(settle_metrics(options));
    TRY(open_log(&log, options));
    options->stat.sink = &log.sink;
    options->stat.notifier = &console_notifier;
    return stat_report(options->input ?: input_default(), options->is_strict, &options->stat);
}

/* perf takes "rec" and "rep" too. */
static bool abbreviates(const char *word, const char *name)
{
    return word && strlen(word) >= 3 && starts_with(name, word);
}

static int run_stat(const struct invocation *invocation)
{
    if (abbreviates(*invocation->words, "record"))
        return run_record(invocation);
    if (abbreviates(*invocation->words, "report"))
        return run_report(invocation);
    return count(invocation->options, invocation->words);
}

static void add_help(struct text *help)
{
    text_add(help,
             "\n'perk stat record [-o FILE] ...' also saves the counts, and 'perk stat report' "
             "prints them.\n");
}

static void release_options(void *all)
{
    struct stat_command_options *options = all;
    struct stat_options *stat = &options->stat;

    vec_release(&options->event_flags);
    event_specs_release(&stat->events);
    metrics_release(&stat->metrics);
    vendor_tables_free(stat->metric_options.tables);
    names_release(&stat->metric_options.requested);
    target_options_release(&stat->target);
}

const struct command stat_command = {
    .name = "stat",
    .summary = "Count events in a command, a process or the whole machine",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENTS]]",
    .syntax =
        {
            .groups = stat_flag_groups,
            .unsupported = "-b --bpf-prog -g --group --bpf-attr-map --bpf-counters --iostat "
                           "--pfm-events --record-tpebs --tpebs-mode",
            .stop_at_first_word = true,
        },
    .takes_words = true,
    .options_size = sizeof(struct stat_command_options),
    .release = release_options,
    .add_help = add_help,
    .run = run_stat,
};

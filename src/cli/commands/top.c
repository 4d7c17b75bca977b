#include "base/clock.h"
#include "base/parse.h"
#include "base/pool.h"
#include "cli/browser/browse.h"
#include "cli/command.h"
#include "cli/commands/top_screen.h"
#include "cli/flags/entry.h"
#include "cli/input.h"
#include "cli/recording.h"
#include "record/recorder.h"
#include "views/live/live.h"
#include "views/report/plan.h"
#include "views/report/report.h"

#include <ctype.h>
#include <poll.h>

#define FIRST_BROWSER_DELAY (300 * NS_PER_MS)

enum {
    CPUS_PER_JOB = 16
};

struct top_options {
    struct record_options record;
    struct session_options session;
    struct report_options report;
    struct annotate_text_options annotation;
    struct live_options live;
    uint64_t delay;   /* between refreshes, in nanoseconds */
    uint64_t entries; /* 0: as many as fit */
    bool wants_stacks;
    bool shows_inlines;
    enum output_choice output;
};

static int store_delay(void *field, struct flag_use use)
{
    double seconds;

    TRY(parse_decimal(use.value, &seconds));
    if (!(seconds >= 0.01 && seconds <= 86400))
        return failure(ERANGE, "'%s' is not from 0.01 to 86400 seconds", use.value);
    *(uint64_t *)field = (uint64_t)(seconds * NS_PER_SECOND);
    return 0;
}

/* The length of a leading "fp", "dwarf,16K" or the like, or 0. */
static size_t measure_mode(const char *value)
{
    static const char *const modes[] = {"fp", "dwarf", "auto", "lbr"};
    size_t length = strcspn(value, ",");

    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (strlen(modes[i]) != length || !starts_with(value, modes[i]))
            continue;
        if (!value[length] || !isdigit((unsigned char)value[length + 1]))
            return length;
        return length + 1 + strcspn(value + length + 1, ",");
    }
    return 0;
}

static int store_stacks_and_graph(void *field, struct flag_use use)
{
    struct top_options *options = field;
    size_t length = measure_mode(use.value);
    AUTO_FREE char *mode = TRY_MEMORY(mem_strndup(use.value, length));

    options->wants_stacks = true;
    if (length)
        TRY(store_call_graph(&options->record, (struct flag_use){mode}));
    return store_graph(&options->report.graph, (struct flag_use){use.value + length});
}

#define AT(member) offsetof(struct top_options, member)

static const struct flag top_flags[] = {
    {'d', "delay", VALUE_REQUIRED, "SECONDS", store_delay, AT(delay),
     "the time between refreshes (default: 2)"},
    {'E', "entries", VALUE_REQUIRED, "N", store_unsigned, AT(entries),
     "print this many entries; it implies --stdio"},
    {'z', "zero", VALUE_NONE, NULL, store_bool, AT(live.forgets),
     "show only the samples since the last refresh"},
    {'K', "hide_kernel_symbols", VALUE_NONE, NULL, store_bool, AT(live.hides_kernel),
     "leave out samples in the kernel"},
    {'U', "hide_user_symbols", VALUE_NONE, NULL, store_bool, AT(live.hides_user),
     "leave out samples in user space"},
    {'g', NULL, VALUE_NONE, NULL, store_bool, AT(wants_stacks),
     "show call graphs, by frame pointers unless --call-graph says otherwise"},
    {0, "call-graph", VALUE_REQUIRED, "MODE", store_stacks_and_graph, 0,
     "take stacks by auto[,SIZE], fp[,DEPTH], dwarf[,SIZE] or lbr;\n"
     "the words of report's -g may follow, as in fp,graph,0.5,caller"},
    {0, "off-cpu", VALUE_NONE, NULL, store_bool, AT(record.off_cpu),
     "also show where threads are blocked, and how long"},
    {0, "no-runtimes", VALUE_NONE, NULL, store_bool, AT(record.no_runtimes),
     "with auto, do nothing to get the frames of Python and other runtimes"},
    {0, "attach-jvms", VALUE_NONE, NULL, store_bool, AT(record.attaches_to_jvms),
     "with auto and -a or -u, ask every JVM for the names of its methods"},
    {0, "max-stack", VALUE_REQUIRED, "N", store_unsigned, AT(session.max_stack),
     "use only the innermost N frames of a stack"},
    {0, "inline", VALUE_NONE, NULL, store_bool, AT(shows_inlines),
     "show inlined functions as frames"},
    {0, "demangle", VALUE_NONE, NULL, store_inverted_bool, AT(session.symbols.keep_mangled),
     "demangle names (the default); --no-demangle does not"},
    {0, "fields", VALUE_REQUIRED, "KEYS", store_string, AT(report.fields),
     "the columns to show; +KEYS adds to the usual ones"},
    {'i', "no-inherit", VALUE_NONE, NULL, store_bool, AT(record.no_inherit),
     "leave out new threads and children"},
    {'b', "branch-any", VALUE_NONE, NULL, store_branches, AT(record.branches),
     "count taken branches"},
    {'j', "branch-filter", VALUE_REQUIRED, "KINDS", store_branches, AT(record.branches),
     "count branches of these kinds, as in any_call,u"},
    {'f', "count-filter", VALUE_REQUIRED, "N", store_unsigned, AT(report.least_samples),
     "hide entries with fewer samples of their own"},
    {0, "sym-annotate", VALUE_REQUIRED, "NAME", store_string, AT(annotation.symbol),
     "print this function's instructions in place of the table"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, AT(session.symbols.show_parameters),
     "show C++ names with their parameters"},
    {0, "force", VALUE_NONE, NULL, store_bool, AT(session.trusts_other_owners), FORCE_HELP},
    {'r', "realtime", VALUE_REQUIRED, "PRIORITY", store_priority, AT(record.real_time_priority),
     "drain and sum under SCHED_FIFO, at 1 to 99"},
    {0, "no-bpf-event", VALUE_NONE, NULL, store_bool, AT(record.no_earlier_bpf),
     "do not name the BPF programs that were loaded before"},
    INERT_FLAG(0, "num-thread-synthesize", VALUE_REQUIRED, "N", "one thread reads /proc"),
    INERT_FLAG(0, "overwrite", VALUE_NONE, NULL, "the rings are drained all the time"),
    PROC_MAP_TIMEOUT_FLAG,
    {0},
};

static const struct flag_group top_flag_groups[] = {
    {output_choice_flags, AT(output)},
    {top_flags, 0},
    {sampling_flags, AT(record)},
    {target_flags, AT(record.target)},
    {entry_flags, AT(report)},
    {annotation_flags, AT(annotation)},
    {name_selection_flags, AT(session)},
    {weight_flags, AT(session)},
    {plugin_flags, AT(session)},
    {session_flags, AT(session)},
    {hybrid_flags, AT(session)},
    {idle_flags, AT(session)},
    {sequence_flags, AT(session)},
    {raw_trace_flags, AT(session)},
    {naming_flags, 0},
    {0},
};

struct top {
    struct top_options *options;
    int signal_fd;
    struct recorder *recorder;
    struct live_outlet outlet;
    struct session *session;
    struct live *live;
    struct top_screen screen;
    struct record_result end;
    uint64_t refresh_time; /* by CLOCK_MONOTONIC */
    bool has_ended;
    bool is_frozen;
};

static int open_session(struct top *top)
{
    const struct live_outlet *outlet = &top->outlet;
    struct top_options *options = top->options;

    options->session.symbols.held = outlet->held;
    TRY(plugins_prepare(&options->session.plugins, &console_stdout));
    TRY(session_open_live(&options->session, outlet->header, outlet->queue, &top->session));
    TRY(report_plan(top->session, &options->report, &options->live.profile));
    TRY(report_fit(session_header(top->session), &options->report));
    TRY(live_start(top->session, outlet->queue, &options->live, &top->live));

    /* Plugins have then started, so one that refuses does so before the command runs. */
    return live_refresh(top->live, &top->screen.profile, &top->screen.status);
}

static int refresh(struct top *top)
{
    struct top_screen *screen = &top->screen;

    TRY(recorder_catch_up(top->recorder));
    screen->duration = clock_now(CLOCK_MONOTONIC) - top->refresh_time;
    top->refresh_time += screen->duration;
    return live_refresh(top->live, &screen->profile, &screen->status);
}

/* Returns whether sampling has ended. */
static bool wait_for_refresh(const struct top *top)
{
    struct pollfd ended = {top->outlet.ended_fd, POLLIN};
    uint64_t deadline = top->refresh_time + top->options->delay;

    for (;;) {
        uint64_t left = deadline - MIN(deadline, clock_now(CLOCK_MONOTONIC));
        int ready = poll(&ended, 1, (int)((left + NS_PER_MS - 1) / NS_PER_MS));
        if (ready >= 0 || !left)
            return ready > 0;
    }
}

static int end_sampling(struct top *top)
{
    top->has_ended = true;
    return recorder_stop(top->recorder, &top->end);
}

static int print_tables(struct top *top)
{
    while (!top->has_ended) {
        if (wait_for_refresh(top))
            TRY(end_sampling(top));
        TRY(refresh(top));
        TRY(top_screen_print(&top->screen, &top->options->report, top->options->entries));
    }
    return 0;
}

static const struct browser_key browser_keys[] = {
    {'f', "freeze the view, or let it go on"},
    {'z', "show only new samples, or fading older ones too"},
    {0},
};

static int set_status(const struct top *top, struct browser *browser)
{
    AUTO_TEXT struct text status = {0};

    text_add(&status, top->has_ended ? "ended, " : top->is_frozen ? "frozen, " : "");
    text_add(&status, live_options(top->live)->forgets ? "only new, " : "");
    top_screen_add_status(&top->screen, &status);
    browser_set_status(browser, text_string(&status));
    return text_status(&status);
}

/* When what is measured has ended, its last profile stays until the user quits. */
static int browse(struct top *top)
{
    const struct browser_options options = {&top->options->report, browser_keys,
                                            &top->options->annotation};
    uint64_t deadline = top->refresh_time + MIN(top->options->delay, FIRST_BROWSER_DELAY);
    AUTO(browser) struct browser *browser = NULL;

    TRY(browser_open(&options, &browser));
    TRY(browser_show(browser, top->screen.profile));
    for (;;) {
        TRY(set_status(top, browser));
        int outcome = top->has_ended ? browser_run(browser, top->signal_fd, 0)
                                     : browser_run(browser, top->outlet.ended_fd,
                                                   top->is_frozen ? 0 : deadline);
        if (outcome <= BROWSER_QUIT || (outcome == BROWSER_READABLE && top->has_ended))
            return MIN(outcome, 0);
        top->is_frozen ^= outcome == 'f';
        live_options(top->live)->forgets ^= outcome == 'z';
        if (outcome == BROWSER_READABLE)
            TRY(end_sampling(top));
        if (top->end.was_signalled)
            return 0;
        if (outcome == BROWSER_READABLE || outcome == BROWSER_TIMED_OUT) {
            TRY(refresh(top));
            TRY(browser_show(browser, top->screen.profile));
            deadline = top->refresh_time + top->options->delay;
        }
    }
}

static int watch(struct top *top, char *const *command)
{
    struct top_options *options = top->options;
    int has_browser =
        browse_is_wanted(options->output, options->entries ? "-E"
                                          : options->annotation.symbol
                                              ? "--sym-annotate"
                                              : browse_flag_that_needs_text(&options->report));

    TRY(has_browser);
    TRY(annotation_flags_check(&options->annotation, has_browser || options->annotation.symbol));
    options->record.keeps_command_off_terminal = has_browser;
    if (!has_browser) /* which needs its terminal */
        own_session_arrange(&options->record);
    TRY(recorder_open(&options->record, command, top->signal_fd, &top->recorder));
    top->outlet = recorder_outlet(top->recorder);
    TRY(open_session(top));

    int result = recorder_start(top->recorder);
    if (result < 0)
        return end_sampling(top) ?: result; /* for the status of a command that cannot be run */
    top->refresh_time = clock_now(CLOCK_MONOTONIC);
    TRY(has_browser ? browse(top) : print_tables(top));
    TRY(end_sampling(top));
    return live_stop(top->live);
}

static int complete_options(struct top_options *options, const struct invocation *invocation)
{
    struct record_options *record = &options->record;

    input_take_wall_time(record, &options->session);
    if (options->wants_stacks && record->call_graph == CALL_GRAPH_NONE)
        TRY(config_choose_stacks(invocation->config, "top.call-graph", record));
    if (record->call_graph == CALL_GRAPH_DWARF) { /* which would also report mappings of data */
        record->call_graph = CALL_GRAPH_AUTO;
        record->no_runtimes = true;
        record->stack_copy_size = record->stack_copy_size ?: DEFAULT_STACK_COPY_SIZE;
    }
    options->session.selection.adds_branches = options->report.graph.wants_branches;
    if (options->report.graph.wants_branches && !record->branches)
        record->branches = PERF_SAMPLE_BRANCH_ANY;
    target_flags_note_overrides(&record->target);
    target_flags_default_to_machine(&record->target, invocation->words);
    record->sample_cpu = record->is_live = true;
    record->command_line = invocation->command_line;
    record->notifier = options->session.notifier = &console_notifier;

    options->session.inlines = options->shows_inlines ? INLINE_ALWAYS : INLINE_NEVER;
    /* Summing is light work, unlike unwinding, which for --off-cpu the recorder does. */
    bool unwinds = record->call_graph == CALL_GRAPH_AUTO && !record->off_cpu;
    if (!options->session.jobs && !unwinds)
        options->session.jobs = MIN(1 + pool_default_workers() / CPUS_PER_JOB, POOL_MAX_WORKERS);
    return 0;
}

static int run_top(const struct invocation *invocation)
{
    struct top_options *options = invocation->options;
    struct held_signals signals;

    TRY(complete_options(options, invocation));
    TRY(signals_hold(&signals));

    struct top top = {options, signals.fd,
                      .screen = {.target = &options->record.target,
                                 invocation->words[0],
                                 .annotation = &options->annotation}};
    int result = watch(&top, invocation->words);
    if (top.live)
        live_free(top.live);
    if (top.session)
        session_free(top.session);
    if (top.recorder)
        recorder_free(top.recorder);
    signals_release(&signals);
    if (result == -EPIPE)
        signals_die_of(SIGPIPE);
    if (top.end.was_signalled)
        top.end.wait_status = 0;
    return recording_exit_status(result, &top.end);
}

static void release_options(void *options)
{
    recording_options_release(&((struct top_options *)options)->record);
}

const struct command top_command = {
    .name = "top",
    .summary = "Show live where the machine, a process or a command spends its time",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENTS]]",
    .syntax =
        {
            .groups = top_flag_groups,
            .unsupported = "-D --dump-symtab --all-cgroups --group --namespaces --time",
            .stop_at_first_word = true,
        },
    .takes_words = true,
    .options_size = sizeof(struct top_options),
    .defaults =
        &(const struct top_options){
            .report = {.children = true, .omits_comm = true, .graph.threshold = DEFAULT_THRESHOLD},
            .delay = 2 * NS_PER_SECOND,
        },
    .release = release_options,
    .add_help = report_describe_keys,
    .run = run_top,
};

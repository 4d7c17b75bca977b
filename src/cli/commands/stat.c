#include "cli/flags/stat.h"
#include "cli/command.h"
#include "cli/commands/stat_log.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/recording.h"
#include "cli/signals.h"

#include <sys/wait.h>

static int exit_status(int outcome, const struct stat_result *result)
{
    struct record_result as_recorded = {result->signal ? W_EXITCODE(0, result->signal)
                                                       : result->wait_status};

    if (outcome >= 0 && WIFSIGNALED(as_recorded.wait_status))
        signals_die_of(WTERMSIG(as_recorded.wait_status));
    return outcome == -EPIPE ? outcome : recording_exit_status(outcome, &as_recorded);
}

static int count(struct stat_command_options *options, char *const *command)
{
    struct stat_options *stat = &options->stat;
    CLEANUP(stat_log_release) struct stat_log log = {0};

    if (options->quiet)
        console_be_quiet();
    TRY(stat_flags_settle(options, *command));
    TRY(stat_log_open(&log, options));

    /* A note among the lines of -x or -j would break the program that reads them. */
    bool is_parsed = log.fd == STDERR_FILENO && (stat->style.separator || stat->style.json) &&
                     !isatty(STDERR_FILENO);
    stat->notifier = is_parsed && !stat->verbose ? NULL : &console_notifier;
    stat->sink = options->quiet ? NULL : &log.sink;

    struct held_signals signals;
    struct stat_result result;
    TRY(signals_hold(&signals));
    int outcome = stat_run(stat, command, signals.fd, &result);
    signals_release(&signals);
    return exit_status(outcome, &result);
}

static int report(struct stat_command_options *options, char *const *words)
{
    CLEANUP(stat_log_release) struct stat_log log = {0};
    const char *input = options->input ?: input_default();

    if (*words)
        return failure(EINVAL, "unexpected argument '%s'; name the recording with -i", *words);
    TRY(stat_flags_settle_style(options));
    TRY(stat_log_open(&log, options));
    return stat_report(input, options->is_strict, &options->stat.style, &log.sink,
                       &console_notifier);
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
    const char *log_path = TAKE(options->output);

    int result = flags_parse(&stat_command.syntax, invocation->words + 1, options);
    if (result == FLAGS_HELP_WANTED)
        return print_help("record [-o perf.data] [FLAGS] [--] [COMMAND]", &stat_command.syntax);
    TRY(result);
    if (options->quiet)
        console_be_quiet();
    options->stat.recording = options->output ?: output_default(RECORD_DEFAULT_OUTPUT);
    options->output = log_path;
    options->stat.command_line = invocation->command_line;
    return count(options, invocation->words + 1);
}

static int run_report(const struct invocation *invocation)
{
    const struct flag_syntax syntax = {.groups = stat_report_flag_groups};

    int result = flags_parse(&syntax, invocation->words + 1, invocation->options);
    if (result == FLAGS_HELP_WANTED)
        return print_help("report [FLAGS]", &syntax);
    TRY(result);
    return report(invocation->options, invocation->words + 1);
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

static void release_options(void *options)
{
    struct stat_options *stat = &((struct stat_command_options *)options)->stat;
    event_specs_release(&stat->events);
    target_options_release(&stat->target);
}

const struct command stat_command = {
    .name = "stat",
    .summary = "Count events in a command, a process or the whole machine",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENTS]]",
    .syntax =
        {
            .groups = stat_flag_groups,
            .unsupported = "-b --bpf-prog -g --group -M --metrics -T --transaction --bpf-attr-map "
                           "--bpf-counters --control --cputype --for-each-cgroup "
                           "--iostat --metric-no-group --metric-no-merge --metric-no-threshold "
                           "--metric-only --per-cache --per-cluster --percore-show-thread "
                           "--pfm-events --smi-cost --td-level --topdown",
            .stop_at_first_word = true,
        },
    .takes_words = true,
    .options_size = sizeof(struct stat_command_options),
    .release = release_options,
    .add_help = add_help,
    .run = run_stat,
};

#include "cli/flags/stat.h"
#include "base/parse.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/recording.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <time.h>

/* Where `stat` prints: standard error, a descriptor, or a file that can be read as it grows. */
struct stat_log {
    struct sink sink;
    int fd;
    bool owns_fd;
    bool has_begun;
    const char *name;
    struct staged_file file; /* takes its name at the first write */
    struct text opening;     /* goes before the first write */
};

static int write_log(void *context, const void *bytes, size_t size)
{
    struct stat_log *log = context;

    if (log->has_begun)
        return file_write_all(log->fd, bytes, size, log->name);

    log->has_begun = true;
    TRY(file_write_all(log->fd, log->opening.bytes, log->opening.size, log->name));
    TRY(file_write_all(log->fd, bytes, size, log->name));
    return log->file.path ? staged_file_commit(&log->file) : 0;
}

static int use_descriptor(struct stat_log *log, const char *number)
{
    uint64_t fd;
    int flags = parse_unsigned(number, &fd) < 0 || fd > INT32_MAX ? -1 : fcntl((int)fd, F_GETFL);

    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return failure(EBADF, "--log-fd: '%s' is not a descriptor that is open for writing",
                       number);
    log->fd = (int)fd;
    log->name = "the descriptor of --log-fd";
    return 0;
}

static int use_file(struct stat_log *log, const struct stat_command_options *options)
{
    int fd;
    int is_descriptor = file_find_descriptor(options->output, &fd);

    TRY(is_descriptor);
    log->name = options->output;
    if (options->append && !is_descriptor) {
        log->fd = open(log->name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    } else {
        TRY(staged_file_open(&log->file, log->name, 0666));
        log->fd = fcntl(log->file.fd, F_DUPFD_CLOEXEC, 0);
    }
    if (log->fd < 0)
        return failure_errno("cannot write to %s", log->name);
    log->owns_fd = true;

    char date[32];
    time_t now = time(NULL);
    if (!options->stat.style.json)
        text_printf(&log->opening, "# started on %s\n", ctime_r(&now, date));
    return text_status(&log->opening);
}

/* The log must not move afterwards. */
static int stat_log_open(struct stat_log *log, const struct stat_command_options *options)
{
    *log =
        (struct stat_log){.sink = {write_log, log}, .fd = STDERR_FILENO, .name = "standard error"};
    if (options->log_fd)
        return use_descriptor(log, options->log_fd);
    return options->output && strcmp(options->output, "-") != 0 ? use_file(log, options) : 0;
}

static void stat_log_release(struct stat_log *log)
{
    if (log->owns_fd)
        close(log->fd);
    staged_file_release(&log->file);
    text_release(&log->opening);
}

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
    struct stat_command_options *options = invocation->options;
    CLEANUP(stat_log_release) struct stat_log log = {0};
    char **words = invocation->words + 1;

    int result = flags_parse(&syntax, words, options);
    if (result == FLAGS_HELP_WANTED)
        return print_help("report [FLAGS]", &syntax);
    TRY(result);
    if (*words)
        return failure(EINVAL, "unexpected argument '%s'; name the recording with -i", *words);
    TRY(stat_flags_settle_style(options));
    TRY(stat_log_open(&log, options));
    return stat_report(options->input ?: input_default(), options->is_strict, &options->stat.style,
                       &log.sink, &console_notifier);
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

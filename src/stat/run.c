#include "stat/run.h"

#include "base/clock.h"
#include "kernel/attaching.h"
#include "kernel/cpu_watch.h"
#include "record/workload.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define NEVER UINT64_MAX

struct stat_run_state {
    struct runner *runner;
    struct workload workload; /* zeroed without a command */
    struct exec_watch *watch; /* or NULL */
    int watch_result;
    int control_result;
    struct rusage usage_before;
    uint64_t start;
    uint64_t intervals;
    bool has_ended;     /* the command or the target */
    bool has_timed_out; /* or was told to stop */
};

static uint64_t now(void)
{
    return clock_now(CLOCK_MONOTONIC);
}

static void take_signals(struct stat_run_state *run)
{
    struct runner *runner = run->runner;
    struct signalfd_siginfo signal;

    if (run->workload.pid) {
        runner->is_interrupted |= workload_pass_signals(&run->workload, runner->signal_fd);
    } else if (read(runner->signal_fd, &signal, sizeof(signal)) > 0) {
        run->workload.wait_status = W_EXITCODE(0, (int)signal.ssi_signo);
        runner->is_interrupted = run->has_ended = true;
    }
}

static void finish_watch(struct stat_run_state *run)
{
    if (!run->watch)
        return;
    if (run->watch_result == 0)
        run->watch_result = exec_watch_finish(run->watch, &run->runner->dropped);
    exec_watch_free(TAKE(run->watch));
}

static void tend_watch(struct stat_run_state *run)
{
    const struct stat_options *options = run->runner->options;

    if ((run->watch_result = exec_watch_drain(run->watch)) < 0) {
        finish_watch(run);
    } else if (exec_watch_costs_too_much(run->watch)) {
        finish_watch(run);
        notify(options->verbose ? options->notifier : NULL,
               "set-id programs go unnoticed from now on: with this many CPUs and new tasks, "
               "watching for them would slow the command");
    }
}

/* Returns whether it has worked. */
static int obey(struct stat_run_state *run, const char *command)
{
    const struct notifier *notifier = run->runner->options->notifier;
    struct toggle toggle;

    run->has_timed_out |= strcmp(command, "stop") == 0;
    if (run->has_timed_out || strcmp(command, "ping") == 0)
        return true;

    int has_found =
        toggle_parse(command, &toggle) ? counting_toggle(&run->runner->counts, toggle) : 0;
    if (has_found > 0)
        notify(notifier, "%s %s", *toggle.name ? toggle.name : "Events",
               toggle.enables ? "enabled" : "disabled");
    else if (has_found == 0)
        notify(notifier, "cannot obey '%s'; send enable [EVENT], disable [EVENT], stop or ping",
               command);
    return has_found;
}

static void serve_control(struct stat_run_state *run)
{
    struct control *control = &run->runner->control;
    const char *command = control_next(control);

    if (!command)
        return;
    int has_worked = obey(run, command);
    control_answer(control, has_worked > 0);
    run->control_result = run->control_result ?: MIN(has_worked, 0);
}

/* How long to sleep at most, where no descriptor tells of the end. */
static uint64_t longest_sleep(const struct stat_run_state *run)
{
    if (run->workload.pid)
        return run->workload.exit_fd < 0 ? NS_PER_MS : NEVER;
    return run->runner->counts.target.threads.count ? TARGET_CHECK_MS * NS_PER_MS : NEVER;
}

/* Returns early if the run ends. */
static void wait_until(struct stat_run_state *run, uint64_t deadline)
{
    struct pollfd fds[] = {{run->runner->signal_fd, POLLIN},
                           {run->workload.pid ? run->workload.exit_fd : -1, POLLIN},
                           {run->watch ? exec_watch_fd(run->watch) : -1, POLLIN},
                           {run->runner->control.fd, POLLIN}};
    bool was_stopped = run->has_timed_out;

    /* Looks once even if the deadline has passed, or slow printing would never end. */
    do {
        uint64_t time = now();
        uint64_t sleep = MIN(deadline - MIN(time, deadline), longest_sleep(run));
        struct timespec timeout = {(time_t)MIN(sleep / NS_PER_SECOND, INT32_MAX),
                                   (long)(sleep % NS_PER_SECOND)};

        if (ppoll(fds, COUNT_OF(fds), &timeout, NULL) > 0 && fds[0].revents)
            take_signals(run);
        run->has_ended |= run->workload.pid ? workload_has_exited(&run->workload)
                                            : target_has_exited(&run->runner->counts.target);
        if (run->watch && !run->has_ended)
            tend_watch(run);
        fds[2].fd = run->watch ? fds[2].fd : -1;
        if (fds[3].revents)
            serve_control(run);
        fds[3].fd = run->runner->control.fd;
    } while (!run->has_ended && run->has_timed_out == was_stopped && now() < deadline);
}

static uint64_t time_between(struct timeval before, struct timeval after)
{
    return (uint64_t)(after.tv_sec - before.tv_sec) * NS_PER_SECOND +
           (uint64_t)(after.tv_usec - before.tv_usec) * NS_PER_US;
}

static void read_cpu_times(struct stat_run_state *run)
{
    struct runner *runner = run->runner;
    struct sheet *sheet = &runner->printer.sheet;
    const struct target *target = &runner->counts.target;
    struct rusage usage;

    getrusage(RUSAGE_CHILDREN, &usage);
    sheet->has_cpu_times = !target->threads.count && !target->cpus.numbers.count;
    sheet->user_time = time_between(run->usage_before.ru_utime, usage.ru_utime);
    sheet->system_time = time_between(run->usage_before.ru_stime, usage.ru_stime);
    counting_set_tool(&runner->counts, EVENT_TOOL_USER_TIME, sheet->user_time, runner->elapsed);
    counting_set_tool(&runner->counts, EVENT_TOOL_SYSTEM_TIME, sheet->system_time, runner->elapsed);
}

static int take_readings(struct stat_run_state *run, bool is_last)
{
    struct runner *runner = run->runner;

    runner->elapsed = now() - run->start;
    if (is_last)
        TRY(counting_set_enabled(&runner->counts, false));
    TRY(counting_read(&runner->counts));
    counting_set_tool(&runner->counts, EVENT_TOOL_DURATION_TIME, runner->elapsed, runner->elapsed);

    if (is_last)
        finish_watch(run);
    TRY(run->watch_result ?: run->control_result);
    if (run->has_timed_out && run->workload.pid) {
        kill(run->workload.pid, SIGTERM);
        wait_until(run, NEVER);
    }
    if (run->workload.has_exited)
        read_cpu_times(run);
    if (runner->options->recording)
        TRY(archive_add_round(&runner->archive, &runner->counts, runner->elapsed));
    if (runner->options->interval)
        TRY(printer_print_interval(&runner->printer, &runner->counts, runner->elapsed));
    return 0;
}

/* Intervals keep to a grid, so that they do not drift. */
static uint64_t next_tick(const struct stat_run_state *run)
{
    uint64_t interval = run->runner->options->interval;
    return interval ? run->start + (run->runner->elapsed / interval + 1) * interval : NEVER;
}

static int watch(struct stat_run_state *run)
{
    const struct stat_options *options = run->runner->options;
    uint64_t deadline = options->timeout ? run->start + options->timeout : NEVER;

    for (bool is_last = false; !is_last;) {
        if (!run->has_timed_out)
            wait_until(run, MIN(next_tick(run), deadline));
        run->has_timed_out |= !run->has_ended && now() >= deadline;
        is_last =
            run->has_ended || run->has_timed_out || ++run->intervals == options->interval_count;
        TRY(take_readings(run, is_last));
    }
    return 0;
}

/* Without the watch the counts are as right as they were, so they are still worth taking. */
static int open_watch(struct stat_run_state *run)
{
    int result = exec_watch_open(&run->runner->counts, run->workload.pid, &run->watch);

    if (result < 0 && result != -ENOMEM && !run->runner->runs)
        notify(run->runner->options->notifier, "set-id programs will go unnoticed: %s",
               failure_message());
    return result == -ENOMEM ? result : 0;
}

static int attach(struct stat_run_state *run)
{
    struct runner *runner = run->runner;
    const struct stat_options *options = runner->options;
    struct attaching attaching = {0};
    int needs_retry = 0;

    do {
        counting_close(&runner->counts);
        TRY(counting_open(runner, run->workload.pid));
        if (target_names_threads(&options->target) && !options->no_inherit)
            TRY(needs_retry =
                    attaching_needs_retry(&attaching, &runner->counts.target, &options->target));
    } while (needs_retry);
    TRY(attaching_note(&attaching, &runner->counts.target, &runner->warner));
    return open_watch(run);
}

static int start_counting(struct stat_run_state *run)
{
    const struct stat_options *options = run->runner->options;
    bool starts_at_exec = !options->delay && !target_names_any(&options->target);

    TRY(counting_set_enabled(&run->runner->counts, true));
    run->start = now();
    if (starts_at_exec || options->no_inherit || target_is_whole_cpus(&options->target))
        return 0;
    attaching_let_forks_finish();
    return counting_set_enabled(&run->runner->counts, true);
}

static int measure(struct stat_run_state *run)
{
    struct runner *runner = run->runner;
    const struct stat_options *options = runner->options;
    CLEANUP(cpu_watch_release) struct cpu_watch cpus = {0};

    if (runner->counts.target.cpus.numbers.count) /* a task's counters follow it anywhere */
        TRY(cpu_watch_start(&cpus));
    if (*runner->command)
        TRY(workload_prepare(&run->workload, runner->command));
    if (runner->archive.output.is_stdout)
        run->workload.streams = STREAMS_OUTPUT_TO_STDERR;
    TRY(attach(run));
    if (!runner->runs)
        TRY(metrics_bind(runner->printer.metrics, &runner->counts, options->style.hybrid_merge));
    if (options->recording)
        TRY(archive_begin(&runner->archive, &runner->counts, run->workload.pid));

    getrusage(RUSAGE_CHILDREN, &run->usage_before);
    if (!options->delay)
        TRY(start_counting(run));
    if (run->workload.pid)
        TRY(workload_start(&run->workload));
    if (options->delay == STAT_FOREVER) {
        run->start = now();
        notify(options->notifier, "Events disabled");
    } else if (options->delay) {
        wait_until(run, now() + options->delay);
        TRY(start_counting(run));
    }
    TRY(watch(run));
    return cpu_watch_report(&cpus, &options->target, &runner->counts.target, &runner->warner);
}

int run_once(struct runner *runner)
{
    struct stat_run_state run = {.runner = runner};

    runner->elapsed = runner->printer.sheet.time = 0;
    int result = measure(&run);
    counting_close(&runner->counts);
    if (run.watch)
        exec_watch_free(TAKE(run.watch));

    /* The command outlives the counting after --interval-count or a failure. */
    if (run.workload.pid && run.workload.gate < 0 && !run.workload.has_exited)
        wait_until(&run, NEVER);
    runner->wait_status = run.has_timed_out ? 0 : run.workload.wait_status;
    workload_release(&run.workload);
    runner->runs++;
    return result;
}

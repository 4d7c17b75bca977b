#include "stat/stat.h"

#include "base/path.h"
#include "kernel/intel_groups.h"
#include "kernel/pmu.h"
#include "kernel/policy.h"
#include "record/describe/describe.h"
#include "record/workload.h"
#include "stat/run.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

static const char DEFAULT_EVENTS[] = "task-clock,context-switches,cpu-migrations,page-faults,"
                                     "cycles,instructions,branches,branch-misses";

static const char *const detailed_events[] = {
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    ("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
     "iTLB-load-misses"),
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

int stat_complete_events(struct event_specs *specs, unsigned detail)
{
    if (!specs->list.count)
        TRY(event_specs_parse(specs, DEFAULT_EVENTS));
    for (unsigned level = 0; level < detail && level < COUNT_OF(detailed_events); level++)
        TRY(event_specs_parse(specs, detailed_events[level]));
    return intel_groups_add_slots(specs, 0);
}

int stat_add_metrics(struct stat_options *options, bool counts_cpus)
{
    CLEANUP(header_release) struct header host = {0};
    AUTO_CPU_LIST struct cpu_list cpus = {0};
    bool adds_events = metrics_are_requested(&options->metric_options);
    struct metric_machine machine = {&host, adds_events ? NULL : &options->events,
                                     .counts_cpus = counts_cpus, .cpus = &cpus};

    if (options->target.cpus)
        TRY(cpu_list_parse(&cpus, options->target.cpus));
    TRY(host_describe(&host));
    TRY(metrics_select(&options->metrics, &options->metric_options, &machine, options->notifier));
    if (!adds_events)
        return 0;
    return metrics_add_events(&options->metrics, &options->metric_options, &options->events);
}

int stat_keep_pmu(struct event_specs *specs, const char *pmu)
{
    AUTO_VEC VEC(struct event_spec) dropped = {0};
    CLEANUP(map_release) struct map has_pmu = {0}; /* by position */
    bool lacks_leader = false;
    size_t kept = 0;

    if (!pmu_exists(pmu))
        return failure(ENOENT, "this machine has no PMU '%s'; 'perk list pmu' shows its events",
                       pmu);
    TRY(vec_reserve(&dropped, specs->list.count));
    vec_each(spec, &specs->list) {
        if (spec->pmu && !strcmp(spec->pmu, pmu))
            TRY(map_put(&has_pmu, spec->position, true));
    }
    vec_each(spec, &specs->list) {
        bool is_dropped =
            map_get(&has_pmu, spec->position) && spec->pmu && strcmp(spec->pmu, pmu) != 0;

        lacks_leader |= !spec->is_member;
        if (is_dropped) {
            dropped.items[dropped.count++] = *spec;
            continue;
        }
        spec->is_member = !lacks_leader;
        lacks_leader = false;
        specs->list.items[kept++] = *spec;
    }
    for (size_t i = 0; i < dropped.count; i++)
        specs->list.items[kept + i] = dropped.items[i];
    event_specs_truncate(specs, kept);
    return 0;
}

static void describe_subject(struct text *out, const struct target_options *target,
                             char *const *command)
{
    if (target->pids) {
        text_printf(out, "process id '%s'", target->pids);
    } else if (target->tids) {
        text_printf(out, "thread id '%s'", target->tids);
    } else if (target->user) {
        text_printf(out, "user '%s'", target->user);
    } else if (target->cpus && !target->all_cpus) {
        text_printf(out, "'CPU(s) %s'", target->cpus);
    } else if (target_names_cpus(target)) {
        text_add(out, "'system wide'");
    } else {
        for (char *const *word = command; *word; word++)
            text_printf(out, "%c%s", word == command ? '\'' : ' ', *word);
        text_add_char(out, '\'');
    }
}

/* As the flags of `record`, for a shell. */
static void describe_target(struct text *out, const struct target_options *target,
                            char *const *command)
{
    const char *const flags[][2] = {
        {"-p", target->pids}, {"-t", target->tids}, {"-u", target->user}, {"-C", target->cpus}};

    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i][1])
            text_printf(out, "%s %s ", flags[i][0], flags[i][1]);
    }
    text_add(out, !out->size && target_names_cpus(target) ? "-a " : "");
    text_add(out, *command ? "--" : "-- sleep 10");
    for (char *const *word = command; *word; word++) {
        bool is_plain = **word && !strpbrk(*word, " \t\n!\"#$&'()*;<>?[\\]^`{|}~");

        text_add(out, is_plain ? " " : " '");
        for (const char *letter = *word; *letter; letter++) {
            if (*letter == '\'')
                text_add(out, "'\\'");
            text_add_char(out, *letter);
        }
        text_add(out, is_plain ? "" : "'");
    }
}

/* Counters then stop in a system management interrupt, and aperf does not. */
static struct formatted_path smi_switch(void)
{
    return format_path("%s/bus/event_source/devices/%s/freeze_on_smi", sysfs_root(),
                       pmu_exists("cpu_core") ? "cpu_core" : "cpu");
}

static int set_smi_switch(const char *value)
{
    struct formatted_path path = smi_switch();
    AUTO_CLOSE int fd = open(path.text, O_WRONLY | O_CLOEXEC);

    if (fd < 0)
        return failure_errno("--smi-cost cannot write to %s", path.text);
    return file_write_all(fd, value, strlen(value), path.text);
}

/* Returns whether that is to be undone. */
static int freeze_in_smi(void)
{
    char line[8];
    int result = file_read_line(smi_switch().text, line, sizeof(line));

    if (result < 0)
        return failure_context(result, "--smi-cost needs the counters of an Intel processor");
    return *line == '0' ? set_smi_switch("1") ?: true : false;
}

static int run_hook(const struct runner *runner, const char *script)
{
    CLEANUP(workload_release) struct workload shell = {0};
    const char *command[] = {"/bin/sh", "-c", script, NULL};

    if (!script)
        return 0;
    TRY(workload_prepare(&shell, (char *const *)command));
    TRY(workload_start(&shell));
    workload_end(&shell, runner->signal_fd, UINT_MAX);
    return shell.wait_status ? failure(ECANCELED, "'%s' failed", script) : 0;
}

static void note_narrowing(const struct runner *runner)
{
    bool is_narrowed = false, is_blind = false;
    struct policy policy;

    vec_each(event, &runner->counts.events) {
        is_narrowed |= event->is_narrowed && event->readings.count;
        is_blind |= stat_event_is_blind(event);
    }
    if (!is_narrowed)
        return;
    policy_read(&policy);
    notify(runner->options->notifier,
           "events marked :u were counted in user space only%s.\nkernel.perf_event_paranoid is "
           "%" PRId64 ", and the kernel needs 1 or less, or CAP_PERFMON.",
           is_blind ? "; what happens in the kernel, such as a context switch, was not counted"
                    : "",
           policy.paranoid);
}

static void note_starvation(const struct runner *runner)
{
    if (!runner->printer.has_starved_event)
        return;
    if (policy_has_nmi_watchdog())
        notify(runner->options->notifier,
               "some events never got a counter, and the NMI watchdog holds one.\n"
               "Run 'sudo sysctl kernel.nmi_watchdog=0', or use smaller groups.");
    else
        notify(runner->options->notifier, "some events never got a counter; use smaller groups or "
                                          "fewer events, or count for longer");
}

/* Without a notifier a program reads standard error, so this takes the form of its lines. */
static void warn(void *context, const char *message)
{
    struct runner *runner = context;

    if (runner->options->notifier)
        notify(runner->options->notifier, "%s", message);
    else
        printer_warn(&runner->printer, message);
}

static int repeat(struct runner *runner)
{
    const struct stat_options *options = runner->options;
    struct target *target = &runner->counts.target;
    bool prints_runs = !options->interval || options->summary;
    AUTO_TEXT struct text record_flags = {0};

    describe_target(&record_flags, &options->target, runner->command);
    const char *advised = text_string(&record_flags);
    TRY(text_status(&record_flags));
    do {
        TRY(run_hook(runner, options->before_run));
        if (options->sync)
            sync();
        target_release(target);
        TRY(runner->printer.hides_idle_threads ? target_add_all_threads(target)
                                               : target_resolve(target, &options->target));
        TRY(run_once(runner));
        TRY(printer_end_run(&runner->printer, &runner->counts, runner->elapsed));
        if (prints_runs)
            TRY(printer_add_run(&runner->printer, &runner->counts, runner->elapsed));
        TRY(run_hook(runner, options->after_run));
        if (prints_runs && options->repeats == STAT_FOREVER)
            TRY(printer_print_runs(&runner->printer, &runner->counts));
    } while (runner->runs < options->repeats && !runner->is_interrupted);

    if (prints_runs && options->repeats != STAT_FOREVER)
        TRY(printer_print_runs(&runner->printer, &runner->counts));
    return printer_conclude(&runner->printer, &runner->counts, advised);
}

static int add_events(struct counts *counts, struct stat_options *options)
{
    const struct target_options *target = &options->target;
    size_t copies = options->counts_each_cgroup ? target->cgroups.list.count : 1;

    for (size_t copy = 0; copy < copies; copy++) {
        size_t first = counts->events.count;

        TRY(counts_add_events(counts, &options->events));
        for (size_t i = first; i < counts->events.count; i++) {
            struct stat_event *event = &counts->events.items[i];
            event->cgroup = target_cgroup_of(
                target, options->counts_each_cgroup ? copy : event->spec->position);
        }
    }
    return 0;
}

static int prepare_and_repeat(struct runner *runner)
{
    struct stat_options *options = runner->options;

    if (!target_names_cpus(&options->target))
        TRY(core_kinds_complete(&options->events));
    TRY(add_events(&runner->counts, options));
    if (counts_need_topology(&runner->counts, options->style.split)) {
        CLEANUP(header_release) struct header host = {0};
        TRY(host_describe(&host));
        TRY(totals_read_topology(&runner->printer.totals, &host));
    }
    if (options->style.split > SPLIT_THREAD)
        TRY(totals_read_sharing(&runner->printer.totals, options->style.split,
                                options->cache_level));
    int result = options->control ? control_open(&runner->control, options->control) : 0;
    if (result < 0)
        return failure_context(result, "--control");
    if (options->recording)
        TRY(output_open(&runner->archive.output, options->recording));
    if (runner->archive.output.is_stdout)
        runner->printer.sink = NULL;

    TRY(repeat(runner));
    note_narrowing(runner);
    note_starvation(runner);
    TRY(dropped_tally_note(&runner->dropped, "the counts are", &runner->warner));
    return options->recording ? archive_finish(&runner->archive, &runner->dropped) : 0;
}

int stat_run(struct stat_options *options, char *const *command, int signal_fd, int *wait_status)
{
    AUTO_TEXT struct text subject = {0};

    describe_subject(&subject, &options->target, command);
    struct runner runner = {
        .options = options,
        .command = command,
        .signal_fd = signal_fd,
        .control = CONTROL_NONE,
        .archive.options = options,
        .warner = {warn, .context = &runner},
        .printer = {.sink = options->sink,
                    .metrics = &options->metrics,
                    .sheet = {.style = &options->style,
                              .subject = text_string(&subject),
                              .shows_spread =
                                  options->repeats > 1 && options->repeats != STAT_FOREVER},
                    .hides_idle_threads = options->style.split == SPLIT_THREAD &&
                                          !target_names_threads(&options->target)},
    };
    TRY(text_status(&subject));

    int has_frozen = options->freezes_in_smi ? freeze_in_smi() : false;
    TRY(has_frozen);

    int outcome = prepare_and_repeat(&runner);
    if (has_frozen && set_smi_switch("0") < 0)
        warn(&runner, failure_message());
    *wait_status = runner.wait_status;
    control_release(&runner.control);
    archive_release(&runner.archive);
    printer_release(&runner.printer);
    counts_release(&runner.counts);
    return outcome;
}

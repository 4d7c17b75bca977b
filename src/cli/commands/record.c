#include "cli/commands/record.h"

#include "base/clock.h"
#include "base/parse.h"
#include "cli/flags/inert.h"
#include "cli/input.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

static int store_no_inherit(void *field, struct flag_use use)
{
    struct record_command_options *options = field;
    options->has_chosen_inherit = true;
    return store_bool(&options->record.no_inherit, use);
}

static int store_snapshot(void *field, struct flag_use use)
{
    struct trace_choices *trace = field;
    const char *rest = use.value ? use.value : "";

    trace->takes_snapshots = !use.negated;
    trace->snapshot_at_exit = *rest == 'e';
    rest += trace->snapshot_at_exit;
    if (*rest)
        TRY(parse_size(rest, &trace->snapshot_size));
    return trace->snapshot_size > UINT32_MAX ? failure(ERANGE, "a snapshot must be under 4G") : 0;
}

static int store_threads(void *field, struct flag_use use)
{
    use.value = use.value && *use.value ? use.value : "cpu";
    return store_string(field, use);
}

static int store_size(void *field, struct flag_use use)
{
    return parse_size(use.value, field);
}

#define FIELD(name) offsetof(struct record_command_options, name)

const struct flag record_flags[] = {
    {'g', NULL, VALUE_NONE, NULL, store_bool, FIELD(wants_stacks),
     "record stacks, by frame pointers unless --call-graph says otherwise"},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, FIELD(record.output),
     "where to write, or - for standard output\n(default: a piped standard output, or perf.data)"},
    COMPRESSION_FLAG(FIELD(record.compression_level)),
    {'i', "no-inherit", VALUE_NONE, NULL, store_no_inherit, 0, "leave out threads and children"},
    {0, "per-thread", VALUE_NONE, NULL, store_bool, FIELD(record.trace.is_per_thread),
     "the same; with arm_spe or cs_etm, each thread also has its own buffer"},
    {0, "exclude-perf", VALUE_NONE, NULL, store_event_filter, FIELD(record),
     "leave out perk's own hits of the tracepoints before it"},
    {'D', "delay", VALUE_REQUIRED, "MS", store_start_delay, FIELD(record.delay_ms),
     "start sampling this late, or with -1 not until enabled"},
    {'S', "snapshot", VALUE_ATTACHED, "[e]SIZE", store_snapshot, FIELD(record.trace),
     "keep only the end of a trace: on SIGUSR2, and with e at exit"},
    {0, "kcore", VALUE_NONE, NULL, store_bool, FIELD(record.saves_kcore),
     "write a folder that also has the kernel's code, for a trace"},
    {0, "max-size", VALUE_REQUIRED, "SIZE", store_size, FIELD(record.max_size),
     "stop once the recording is this large, as in 100M"},
    {0, "tail-synthesize", VALUE_NONE, NULL, store_bool, FIELD(record.tail_synthesize),
     "describe running processes at the end, not at the start"},
    {0, "sample-cpu", VALUE_NONE, NULL, store_bool, FIELD(record.sample_cpu),
     "record the CPU of each sample"},
    {'B', "no-buildid", VALUE_NONE, NULL, store_bool, FIELD(record.no_build_ids),
     "record no build-ids"},
    {'r', "realtime", VALUE_REQUIRED, "PRIORITY", store_priority, FIELD(record.real_time_priority),
     "drain the buffers under SCHED_FIFO, at 1 to 99"},
    {0, "threads", VALUE_ATTACHED, "SPEC", store_threads, FIELD(record.threads),
     "drain on a thread for each cpu (the default), core, package or numa,\n"
     "or for each CPUS/AFFINITY, as in 0-3/3:4-7/4"},
    {0, "no-buffering", VALUE_NONE, NULL, store_bool, FIELD(record.is_unbuffered),
     "take each sample from its buffer at once"},
    {0, "dry-run", VALUE_NONE, NULL, store_bool, FIELD(is_dry_run),
     "check the flags and the events' names, and run nothing"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, FIELD(record.is_verbose),
     "show how each event was opened"},
    {'q', "quiet", VALUE_NONE, NULL, store_quiet, 0, "print only errors"},
    {0},
};

const struct flag tuning_flags[] = {
    INERT_FLAG(0, "aio", VALUE_ATTACHED, "N", "perk has one way to write"),
    INERT_FLAG(0, "affinity", VALUE_REQUIRED, "MODE", "--threads says where the draining runs"),
    INERT_FLAG(0, "mmap-flush", VALUE_REQUIRED, "SIZE", "a buffer is always drained whole"),
    INERT_FLAG(0, "num-thread-synthesize", VALUE_REQUIRED, "N", "one thread reads /proc"),
    INERT_FLAG(0, "off-cpu-thresh", VALUE_REQUIRED, "MS",
               "short waits are recorded like long ones"),
    PROC_MAP_TIMEOUT_FLAG,
    {0},
};

#define NS_PER_DAY (86400 * NS_PER_SECOND)

static int store_duration(void *field, struct flag_use use)
{
    static const struct {
        const char *name;
        uint64_t size;
    } units[] = {{"us", NS_PER_US},         {"ms", NS_PER_MS},           {"s", NS_PER_SECOND},
                 {"m", 60 * NS_PER_SECOND}, {"h", 3600 * NS_PER_SECOND}, {"d", NS_PER_DAY}};
    const char *text = use.value;
    size_t digits = strspn(text, "0123456789.");
    AUTO_FREE char *number = TRY_MEMORY(mem_strndup(text, digits));
    double value;

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(text + digits, units[i].name) != 0 || parse_decimal(number, &value) < 0)
            continue;
        value *= (double)units[i].size;
        if (value < (double)(use.flag->on ?: NS_PER_MS) || value > 365 * NS_PER_DAY)
            return failure(ERANGE, "the time must be from 1%s to 365d, not '%s'",
                           use.flag->on ? "us" : "ms", text);
        *(uint64_t *)field = (uint64_t)(value + 0.5);
        return 0;
    }
    return failure(EINVAL, "'%s' is not a time; give a number and ms, s, m, h or d, as in 10s",
                   text);
}

/* As in perf, 1m is a minute and 1M a megabyte. */
static int choose_switch(struct flight_options *options, struct flag_use use)
{
    if (strcmp(use.value, "signal") == 0) {
        options->switch_on_signal = true;
        return 0;
    }
    const char *unit = use.value + strspn(use.value, "0123456789.");
    if (unit == use.value || !*unit)
        return failure(EINVAL, "'%s' is not 'signal', a size as in 100M or a time as in 30s",
                       use.value);
    if (!strchr("BKMG", *unit))
        return store_duration(&options->switch_interval, use);
    TRY(parse_size(use.value, &options->switch_size));
    return options->switch_size ? 0 : failure(ERANGE, "the size must be more than 0");
}

static int store_switch(void *field, struct flag_use use)
{
    AUTO_FREE char *list = TRY_MEMORY(mem_strdup(use.value ?: "signal"));

    for (char *rest = list; (use.value = strsep(&rest, ","));)
        TRY(choose_switch(field, use));
    return 0;
}

static int store_switch_event(void *field, struct flag_use use)
{
    struct flight_options *options = field;
    return vec_push(&options->switch_events, use.value);
}

#define FLIGHT(name) offsetof(struct flight_options, name)

const struct flag flight_flags[] = {
    {0, "overwrite", VALUE_NONE, NULL, store_bool, FLIGHT(overwrite),
     "keep only the newest samples, in memory, until a trigger or the end"},
    {0, "last", VALUE_REQUIRED, "DURATION", store_duration, FLIGHT(last),
     "the same, with just this much in each snapshot, as in 300ms or 10s"},
    {0, "switch-output", VALUE_ATTACHED, "WHEN", store_switch, 0,
     "complete a file at SIGUSR2, and at a size or time as in 100M or 30s"},
    {0, "switch-output-event", VALUE_REQUIRED, "EVENTS", store_switch_event, 0,
     "complete a file when one of these happens"},
    {0, "slower-than", VALUE_REQUIRED, "DURATION", store_duration, FLIGHT(slower_than),
     "take those events for calls, and wait for one that lasts longer", .on = NS_PER_US},
    {0, "switch-max-files", VALUE_REQUIRED, "N", store_unsigned, FLIGHT(max_files),
     "keep only the newest N of those files"},
    {0, "on-file", VALUE_REQUIRED, "COMMAND", store_string, FLIGHT(on_file),
     "run this on each finished file, with its path as the last argument"},
    {0, "timestamp-filename", VALUE_NONE, NULL, store_bool, FLIGHT(timestamp_filename),
     "add the time to the output's name"},
    {0, "control", VALUE_REQUIRED, "CHANNELS", store_string, FLIGHT(control),
     "take enable, disable, snapshot, stop and ping\n"
     "from fifo:COMMANDS[,ACKS] or fd:COMMANDS[,ACKS]"},
    {0},
};

/* Scripts look for perf's very words. */
static void announce_dump(const char *path)
{
    fprintf(stderr, "[ perf record: Dump %s ]\n", path);
}

/* Makes SIGUSR2 a trigger from now on, and has each file with a timestamp announced. */
static void flight_flags_connect(struct flight_options *options)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    options->receives_sigusr2 = true;
    options->dumped = console_is_quiet() ? NULL : announce_dump;
}

static bool wants_files(const struct flight_options *flight)
{
    return flight->overwrite || flight->last || flight->control || flight->timestamp_filename ||
           flight->on_file || flight_switches(flight);
}

static void sum_up(const char *output, const struct record_result *result)
{
    char files[32] = "";

    if (result->has_timestamps)
        snprintf(files, sizeof(files), "%" PRIu64 " file%s", result->file_count,
                 result->file_count == 1 ? "" : "s");
    notify(&console_notifier, "wrote %" PRIu64 " sample%s to %s (%.3f MB)", result->samples,
           result->samples == 1 ? "" : "s",
           *files                     ? files
           : strcmp(output, "-") == 0 ? "standard output"
                                      : output,
           (double)result->file_size / 1e6);
}

int record_command_run(const struct invocation *invocation, record_planner *plan)
{
    struct record_command_options *options = invocation->options;
    struct record_options *record = &options->record;
    struct record_result result;

    if (options->wants_stacks && record->call_graph == CALL_GRAPH_NONE)
        TRY(config_choose_stacks(invocation->config, "record.call-graph", record));
    if (record->target.tids && !options->has_chosen_inherit)
        record->no_inherit = true;
    record->no_inherit |= record->trace.is_per_thread;
    if (plan)
        TRY(plan(invocation));
    target_flags_note_overrides(&record->target);
    if (options->is_dry_run)
        return recorder_check(record);
    if (!record->output)
        record->output = wants_files(&record->flight) || record->saves_kcore
                             ? RECORD_DEFAULT_OUTPUT
                             : output_default(RECORD_DEFAULT_OUTPUT);
    flight_flags_connect(&record->flight);
    record->command_line = invocation->command_line;

    int outcome = recording_run(record, invocation->words, &result);
    if (outcome == 0) {
        sum_up(record->output, &result);
        if (WIFSIGNALED(result.wait_status))
            signals_die_of(WTERMSIG(result.wait_status));
    }
    return recording_exit_status(outcome, &result);
}

int record_every_hit(const struct invocation *invocation, record_planner *plan)
{
    struct record_options *record = invocation->options;

    if (record->frequency || record->period > 1)
        return failure(EINVAL, "every hit of the events is needed; drop --freq and -c");
    if (record->flight.control)
        return failure(EINVAL, "a pause could pair the wrong events; drop --control, and use "
                               "SIGUSR2 for a snapshot");
    if (record->off_cpu)
        return failure(EINVAL, "--off-cpu does not go with these events; use 'perk record'");
    target_flags_default_to_machine(&record->target, invocation->words);
    return record_command_run(invocation, plan);
}

void record_every_hit_help(struct text *help)
{
    text_add(help,
             "\nThe command brings its own events, and needs every hit of them. So it refuses\n"
             "--freq, --count, --control and --off-cpu.\n");
}

static int run_record(const struct invocation *invocation)
{
    return record_command_run(invocation, NULL);
}

void record_command_release(void *options)
{
    recording_options_release(&((struct record_command_options *)options)->record);
}

const struct command record_command = {
    .name = "record",
    .summary = "Record the profile of a command, a process or the machine",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENTS]]",
    .syntax = {(const struct flag_group[]){RECORD_FLAG_GROUPS, {0}}, RECORD_UNSUPPORTED_FLAGS,
               .stop_at_first_word = true},
    .takes_words = true,
    .options_size = sizeof(struct record_command_options),
    .release = record_command_release,
    .run = run_record,
};

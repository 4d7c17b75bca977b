#include "base/parse.h"
#include "cli/command.h"
#include "cli/recording.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

struct record_command_options {
    struct record_options record;
    bool wants_stacks;
    bool has_chosen_inherit;
    bool quiet;
};

static int store_no_inherit(void *field, struct flag_use use)
{
    struct record_command_options *options = field;
    options->has_chosen_inherit = true;
    return store_bool(&options->record.no_inherit, use);
}

static int store_delay(void *field, struct flag_use use)
{
    uint64_t *delay_ms = field;
    *delay_ms = RECORD_NO_START;
    if (strcmp(use.value, "-1") == 0)
        return 0;
    TRY(parse_unsigned(use.value, delay_ms));
    return *delay_ms > INT32_MAX ? failure(ERANGE, "the most is %d ms", INT32_MAX) : 0;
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

static int store_size(void *field, struct flag_use use)
{
    return parse_size(use.value, field);
}

#define FIELD(name) offsetof(struct record_command_options, name)

static const struct flag record_flags[] = {
    {'g', NULL, VALUE_NONE, NULL, store_bool, FIELD(wants_stacks),
     "record stacks, by frame pointers unless --call-graph says otherwise"},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, FIELD(record.output),
     "where to write, or - for standard output\n(default: a piped standard output, or perf.data)"},
    COMPRESSION_FLAG(FIELD(record.compression_level)),
    {'i', "no-inherit", VALUE_NONE, NULL, store_no_inherit, 0, "leave out threads and children"},
    {'D', "delay", VALUE_REQUIRED, "MS", store_delay, FIELD(record.delay_ms),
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
    {'q', "quiet", VALUE_NONE, NULL, store_bool, FIELD(quiet), "print only errors"},
    {0},
};

static bool wants_files(const struct flight_options *flight)
{
    return flight->overwrite || flight->last || flight->control || flight->timestamp_filename ||
           flight_switches(flight);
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

static int run_record(const struct invocation *invocation)
{
    struct record_command_options *options = invocation->options;
    struct record_options *record = &options->record;
    struct record_result result;

    if (options->quiet)
        console_be_quiet();
    if (options->wants_stacks && record->call_graph == CALL_GRAPH_NONE)
        record->call_graph = CALL_GRAPH_FRAME_POINTERS;
    if (record->target.tids && !options->has_chosen_inherit)
        record->no_inherit = true;
    target_flags_note_overrides(&record->target);
    if (!record->output)
        record->output = wants_files(&record->flight) || record->saves_kcore
                             ? RECORD_DEFAULT_OUTPUT
                             : output_default(RECORD_DEFAULT_OUTPUT);
    flight_flags_connect(&record->flight, options->quiet);
    record->command_line = invocation->command_line;

    int outcome = recording_run(record, invocation->words, &result);
    if (outcome == 0) {
        sum_up(record->output, &result);
        if (WIFSIGNALED(result.wait_status))
            signals_die_of(WTERMSIG(result.wait_status));
    }
    return recording_exit_status(outcome, &result);
}

static void release_options(void *options)
{
    recording_options_release(&((struct record_command_options *)options)->record);
}

const struct command record_command = {
    .name = "record",
    .summary = "Record the profile of a command, a process or the machine",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENTS]]",
    .syntax =
        {
            .groups = (const struct flag_group[]){{sampling_flags, FIELD(record)},
                                                  {stack_flags, FIELD(record)},
                                                  {record_flags, 0},
                                                  {target_flags, FIELD(record.target)},
                                                  {flight_flags, FIELD(record.flight)},
                                                  {sample_flags, FIELD(record)},
                                                  {0}},
            .unsupported = "-r --realtime -v --verbose --affinity --aio --aux-sample --clang-opt "
                           "--clang-path --debuginfod --dry-run --exclude-perf --group "
                           "--mmap-flush --no-buffering --num-thread-synthesize --per-thread "
                           "--proc-map-timeout --synth --threads --vmlinux",
            .stop_at_first_word = true,
        },
    .takes_words = true,
    .options_size = sizeof(struct record_command_options),
    .release = release_options,
    .run = run_record,
};

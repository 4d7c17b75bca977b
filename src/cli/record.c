#include "cli/command.h"
#include "cli/console.h"
#include "cli/output.h"
#include "cli/recording.h"
#include "cli/sample_flags.h"
#include "cli/signals.h"
#include "cli/target_flags.h"

#include <inttypes.h>
#include <sys/wait.h>

struct record_command_options {
    struct record_options record;
    bool wants_stacks;
    bool quiet;
};

#define FIELD(name) offsetof(struct record_command_options, name)

static const struct flag record_flags[] = {
    {'g', NULL, VALUE_NONE, NULL, store_bool, FIELD(wants_stacks),
     "record stacks, by frame pointers unless --call-graph says otherwise"},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, FIELD(record.output),
     "where to write, or - for standard output\n(default: a piped standard output, or perf.data)"},
    COMPRESSION_FLAG(FIELD(record.compression_level)),
    {'i', "no-inherit", VALUE_NONE, NULL, store_bool, FIELD(record.no_inherit),
     "leave out threads and children"},
    {0, "sample-cpu", VALUE_NONE, NULL, store_bool, FIELD(record.sample_cpu),
     "record the CPU of each sample"},
    {'B', "no-buildid", VALUE_NONE, NULL, store_bool, FIELD(record.no_build_ids),
     "record no build-ids"},
    {'q', "quiet", VALUE_NONE, NULL, store_bool, FIELD(quiet), "print only errors"},
    {0},
};

static int run_record(const struct invocation *invocation)
{
    struct record_command_options *options = invocation->options;
    struct record_options *record = &options->record;
    struct record_result result;

    if (options->quiet)
        console_be_quiet();
    if (options->wants_stacks && record->call_graph == CALL_GRAPH_NONE)
        record->call_graph = CALL_GRAPH_FRAME_POINTERS;
    if (!record->output)
        record->output = output_default(RECORD_DEFAULT_OUTPUT);
    record->command_line = invocation->command_line;

    int outcome = recording_run(record, invocation->words, &result);
    if (outcome == 0) {
        notify(&console_notifier, "wrote %" PRIu64 " sample%s to %s (%.3f MB)", result.samples,
               result.samples == 1 ? "" : "s",
               strcmp(record->output, "-") == 0 ? "standard output" : record->output,
               (double)result.file_size / 1e6);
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
    .summary = "Run a command and record its profile",
    .usage = "[FLAGS] [--] COMMAND [ARGUMENTS]",
    .syntax =
        {
            .groups = (const struct flag_group[]){{recording_flags, FIELD(record)},
                                                  {record_flags, 0},
                                                  {sample_flags, FIELD(record)},
                                                  {0}},
            .unsupported =
                "-a --all-cpus -C --cpu -D --delay -G --cgroup -p --pid -r --realtime -S "
                "--snapshot -t --tid -u --uid -v --verbose --affinity --aio --aux-sample "
                "--clang-opt --clang-path --control --debuginfod --dry-run --exclude-perf --group "
                "--kcore --max-size --mmap-flush --no-buffering --num-thread-synthesize --off-cpu "
                "--overwrite --per-thread --proc-map-timeout --switch-max-files --switch-output "
                "--switch-output-event --synth --tail-synthesize --threads --timestamp-filename "
                "--vmlinux",
            .stop_at_first_word = true,
        },
    .takes_words = true,
    .options_size = sizeof(struct record_command_options),
    .release = release_options,
    .run = run_record,
};

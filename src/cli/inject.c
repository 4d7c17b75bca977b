#include "views/inject/inject.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/output.h"
#include "record/output.h"

#include <signal.h>

struct inject_command_options {
    const char *input;
    const char *output;
    bool trusts_other_owners;
    bool quiet;
    struct inject_options inject;
};

#define FIELD(name) offsetof(struct inject_command_options, name)

static const struct flag inject_flags[] = {
    {'i', "input", VALUE_REQUIRED, "FILE", store_string, FIELD(input),
     "the recording, or - for standard input\n(default: a piped standard input, or perf.data)"},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, FIELD(output),
     "where to write (default: standard output)"},
    {'b', "build-ids", VALUE_NONE, NULL, store_bool, FIELD(inject.adds_sampled_build_ids),
     "add the build-ids of the binaries that were sampled"},
    {0, "buildid-all", VALUE_NONE, NULL, store_bool, FIELD(inject.adds_all_build_ids),
     "add the build-ids of all binaries"},
    COMPRESSION_FLAG(FIELD(inject.output.compression_level)),
    {0, "strict", VALUE_NONE, NULL, store_bool, FIELD(inject.is_strict),
     "fail on a damaged or unfinished recording"},
    {'f', "force", VALUE_NONE, NULL, store_bool, FIELD(trusts_other_owners),
     "read a file that belongs to another user"},
    {'q', "quiet", VALUE_NONE, NULL, store_bool, FIELD(quiet), "show no notes and no progress"},
    {0},
};

static int run_inject(const struct invocation *invocation)
{
    struct inject_command_options *options = invocation->options;
    struct writer_options *writing = &options->inject.output;
    AUTO(reader) struct reader *reader = NULL;
    CLEANUP(output_release) struct output output = {0};

    if (options->quiet)
        console_be_quiet();
    signal(SIGXFSZ, SIG_IGN); /* a failed write removes the temporary file; a signal would not */
    TRY(reader_open(options->input ? options->input : input_default(), &reader));
    if (!options->trusts_other_owners)
        TRY(reader_check_owner(reader));
    TRY(output_open(&output, options->output));
    TRY(console_start_progress());

    writing->fd = output.fd;
    writing->name = output.is_stdout ? "standard output" : options->output;
    writing->is_stream = output.is_stream;
    writing->notifier = &console_notifier;
    TRY(inject_copy(reader, &options->inject));
    return output_install(&output);
}

const struct command inject_command = {
    .name = "inject",
    .summary = "Copy a recording: convert, compress or repair it, or add build-ids",
    .usage = "[FLAGS]",
    .syntax = {.groups = (const struct flag_group[]){{inject_flags, 0}, {0}},
               .unsupported = "-j --jit -k --vmlinux -s --sched-stat -v --verbose --guest-data "
                              "--guestmount --ignore-vmlinux --itrace --kallsyms "
                              "--known-build-ids --strip --vm-time-correlation"},
    .options_size = sizeof(struct inject_command_options),
    .defaults = &(const struct inject_command_options){.output = "-"},
    .run = run_inject,
};

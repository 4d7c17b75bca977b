#include "views/inject/inject.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/recording.h"
#include "record/output.h"

struct inject_command_options {
    struct session_options input;
    const char *output;
    struct inject_options inject;
};

static int store_letters(void *field, struct flag_use use)
{
    return itrace_options_parse(field, use.value || use.negated ? use.value : "ibxwpe");
}

#define FIELD(name) offsetof(struct inject_command_options, name)

static const struct flag inject_flags[] = {
    {'i', "input", VALUE_REQUIRED, "FILE", store_sole_input, FIELD(input.input), INPUT_HELP},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, FIELD(output),
     "where to write (default: standard output)"},
    {'b', "build-ids", VALUE_NONE, NULL, store_bool, FIELD(inject.adds_sampled_build_ids),
     "add the build-ids of the binaries that were sampled"},
    {0, "buildid-all", VALUE_NONE, NULL, store_bool, FIELD(inject.adds_all_build_ids),
     "add the build-ids of all binaries"},
    {0, "itrace", VALUE_ATTACHED, "LETTERS", store_letters, FIELD(input.itrace),
     "replace a hardware trace with the samples made from it,\nwhich the letters choose as for "
     "script"},
    {0, "strip", VALUE_NONE, NULL, store_bool, FIELD(inject.strips),
     "with --itrace, keep no other samples"},
    {0, "demangle", VALUE_NONE, NULL, store_inverted_bool, FIELD(input.symbols.keep_mangled),
     "select by demangled names (the default)"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, FIELD(input.symbols.show_parameters),
     "select by C++ names with their parameters"},
    {'j', "jit", VALUE_NONE, NULL, store_bool, FIELD(inject.converts_jit_dumps),
     "write an ELF file for each function in a jitdump, for stock perf"},
    COMPRESSION_FLAG(FIELD(inject.output.compression_level)),
    {0, "strict", VALUE_NONE, NULL, store_bool, FIELD(inject.is_strict),
     "fail on a damaged or unfinished recording"},
    {'f', "force", VALUE_NONE, NULL, store_bool, FIELD(input.trusts_other_owners), FORCE_HELP},
    {'q', "quiet", VALUE_NONE, NULL, store_quiet, 0, "show no notes and no progress"},
    {0},
};

static int open_session(struct inject_command_options *options, struct session **session)
{
    struct session_options *input = &options->input;

    input->is_strict = options->inject.is_strict;
    input->itrace.is_off = !input->itrace.is_chosen;
    /* Only recorded samples are searched for the binaries that they fall in. */
    options->inject.adds_all_build_ids |=
        options->inject.adds_sampled_build_ids && input->itrace.is_chosen;
    TRY(plugins_prepare_beside(&input->plugins, options->output));
    return input_open(input, session);
}

static int run_inject(const struct invocation *invocation)
{
    struct inject_command_options *options = invocation->options;
    struct writer_options *writing = &options->inject.output;
    const struct session_options *input = &options->input;
    AUTO(session) struct session *session = NULL;
    AUTO(reader) struct reader *reader = NULL;
    CLEANUP(output_release) struct output output = {0};

    if (options->inject.strips && !input->itrace.is_chosen)
        return failure(EINVAL, "--strip needs --itrace");
    if (selection_is_wanted(&input->selection) || input->plugins.count ||
        input->plugins.argument_count || input->itrace.is_chosen)
        TRY(open_session(options, &session));
    else
        TRY(reader_open(input->input ?: input_default(), &reader));
    if (reader && !input->trusts_other_owners)
        TRY(reader_check_owner(reader));
    TRY(output_open(&output, options->output));
    TRY(console_start_progress());

    writing->fd = output.fd;
    writing->name = output.is_stdout ? "standard output" : options->output;
    writing->is_stream = output.is_stream;
    writing->notifier = &console_notifier;
    TRY(session ? inject_session(session, &options->inject)
                : inject_copy(reader, &options->inject));
    return output_install_finished(&output);
}

const struct command inject_command = {
    .name = "inject",
    .summary = "Copy a recording: convert, compress, cut or repair it, or add build-ids",
    .usage = "[FLAGS]",
    .syntax = {.groups = (const struct flag_group[]){{inject_flags, 0},
                                                     {session_flags, FIELD(input)},
                                                     {selection_flags, FIELD(input)},
                                                     {event_selection_flags, FIELD(input)},
                                                     {plugin_flags, FIELD(input)},
                                                     {0}},
               .unsupported = "-s --sched-stat --guest-data --guestmount "
                              "--known-build-ids --vm-time-correlation"},
    .options_size = sizeof(struct inject_command_options),
    .defaults = &(const struct inject_command_options){.output = "-"},
    .run = run_inject,
};

#include "views/inject/inject.h"
#include "cli/command.h"
#include "cli/flags/inert.h"
#include "cli/input.h"
#include "cli/recording.h"
#include "profile/call_chain.h"
#include "record/output.h"
#include "views/archive/archive.h"

struct inject_command_options {
    struct session_options input;
    const char *output;
    struct inject_options inject;
    bool drops_unused_mappings;
    const char *guest_offsets;
};

static int store_letters(void *field, struct flag_use use)
{
    return itrace_options_parse(field, use.value || use.negated ? use.value : ITRACE_ALL_EVENTS);
}

static int store_guest_offsets(void *field, struct flag_use use)
{
    *(const char **)field = use.negated ? NULL : use.value ?: "";
    return 0;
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
    {0, "mmap2-buildid-all", VALUE_NONE, NULL, store_bool, FIELD(inject.puts_ids_in_mappings),
     "also put each in the records of its mappings"},
    {'B', "mmap2-buildids", VALUE_NONE, NULL, store_bool, FIELD(drops_unused_mappings),
     "the same, and from a file drop the mappings of code without samples"},
    {0, "known-build-ids", VALUE_REQUIRED, "LIST", store_string, FIELD(inject.known_ids),
     "as -b, with the ids of 'ID PATH,ID PATH' for files that have none yet"},
    {'s', "sched-stat", VALUE_NONE, NULL, store_bool, FIELD(inject.merges_sleeps),
     "give the times of sched_stat_* to the stacks of sched_switch"},
    {0, "convert-callchain", VALUE_NONE, NULL, store_bool, FIELD(inject.converts_stack_copies),
     "unwind the stack copies of --call-graph dwarf, and keep only the chains"},
    INERT_FLAG(0, "unwind-style", VALUE_REQUIRED, "STYLE", "perk unwinds by itself"),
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
    {0, "aslr", VALUE_NONE, NULL, store_bool, FIELD(inject.hides_addresses),
     "move all mappings to made-up addresses, and drop what could tell the real ones"},
    {0, "vm-time-correlation", VALUE_ATTACHED, "OFFSETS", store_guest_offsets, FIELD(guest_offsets),
     "with -f, turn guests' timestamps in Intel PT into the host's, in place:\n"
     "[dry-run] [OFFSET[:VMCS[,VMCS]...]]..."},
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
    if (options->inject.converts_stack_copies)
        input->max_stack = CALL_CHAIN_MAX_FRAMES;
    TRY(plugins_prepare_beside(&input->plugins, options->output));
    return input_open(input, session);
}

/* It takes a pass of its own, so no pipe, and misses where branches, data and traces lead. */
static int find_used_paths(struct inject_command_options *options, const struct reader *reader,
                           struct intern_table *paths)
{
    const struct session_options input = {.input = options->input.input ?: input_default(),
                                          .symbols = options->input.symbols,
                                          .trusts_other_owners = true,
                                          .max_stack = UINT16_MAX};
    bool can_tell = reader->file.is_regular && strcmp(input.input, "-") != 0 &&
                    reader->header.events.count &&
                    !header_has_feature(&reader->header, FEATURE_AUXTRACE);
    AUTO(session) struct session *session = NULL;
    AUTO_VEC struct sampled_binaries sampled = {0};

    vec_each(event, &reader->header.events)
        can_tell &= !event_samples(*event, PERF_SAMPLE_BRANCH_STACK) &&
                    !event_samples(*event, PERF_SAMPLE_ADDR);
    if (!can_tell)
        return 0;
    TRY(session_open(&input, &session));
    TRY(archive_list_binaries(session, &sampled));
    vec_each(binary, &sampled.binaries)
        TRY_MEMORY(intern_string(paths, binary_spec(*binary)->path));
    options->inject.used_paths = paths;
    return 0;
}

static int correlate_times(const struct inject_command_options *options)
{
    const char *given = options->guest_offsets + strspn(options->guest_offsets, " ");
    const char *path = options->input.input ?: input_default();
    bool is_dry_run = starts_with(given, "dry-run");
    bool is_forced = options->input.trusts_other_owners;
    AUTO(reader) struct reader *reader = NULL;

    if (strcmp(options->output, "-") != 0)
        return failure(EINVAL, "--vm-time-correlation changes its input, and takes no -o");
    if (!is_dry_run && !is_forced)
        return failure(EINVAL, "--vm-time-correlation changes its input, so it needs -f");
    TRY(reader_open(path, &reader));
    if (!is_forced)
        TRY(reader_check_owner(reader));
    return inject_host_times(reader, path, given + (is_dry_run ? strlen("dry-run") : 0), is_dry_run,
                             &console_notifier);
}

static int run_inject(const struct invocation *invocation)
{
    struct inject_command_options *options = invocation->options;
    struct writer_options *writing = &options->inject.output;
    const struct session_options *input = &options->input;
    AUTO(session) struct session *session = NULL;
    AUTO(reader) struct reader *reader = NULL;
    CLEANUP(output_release) struct output output = {0};
    CLEANUP(intern_release) struct intern_table used_paths;

    intern_init(&used_paths, 0);
    options->inject.puts_ids_in_mappings |= options->drops_unused_mappings;
    options->inject.adds_all_build_ids |= options->inject.puts_ids_in_mappings;
    options->inject.adds_sampled_build_ids |= options->inject.known_ids != NULL;
    if (options->inject.merges_sleeps && options->inject.converts_stack_copies)
        return failure(EINVAL, "use -s and --convert-callchain in two steps");
    if (options->inject.hides_addresses &&
        (options->inject.converts_stack_copies || options->inject.converts_jit_dumps))
        return failure(EINVAL, "use -j or --convert-callchain first, and --aslr in a second step");
    if (options->guest_offsets)
        return correlate_times(options);
    if (input->itrace.logs_to_output)
        return failure(EINVAL, "standard output is for the recording, so use d without +o");
    if (options->inject.strips && !input->itrace.is_chosen)
        return failure(EINVAL, "--strip needs --itrace");
    if (selection_is_wanted(&input->selection) || input->plugins.count ||
        input->plugins.argument_count || input->itrace.is_chosen || options->inject.merges_sleeps ||
        options->inject.converts_stack_copies || options->inject.hides_addresses)
        TRY(open_session(options, &session));
    else
        TRY(reader_open(input->input ?: input_default(), &reader));
    if (reader && !input->trusts_other_owners)
        TRY(reader_check_owner(reader));
    if (options->drops_unused_mappings)
        TRY(find_used_paths(options, reader ?: session_reader(session), &used_paths));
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
               .unsupported = "--guest-data --guestmount"},
    .options_size = sizeof(struct inject_command_options),
    .defaults = &(const struct inject_command_options){.output = "-"},
    .run = run_inject,
};

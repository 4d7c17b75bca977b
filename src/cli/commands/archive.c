#include "views/archive/archive.h"
#include "cli/command.h"
#include "cli/flags/inert.h"
#include "cli/input.h"
#include "record/output.h"
#include "views/inject/inject.h"

#include <glob.h>

struct archive_options {
    struct session_options input;
    const char *output;
    bool unpacks;
};

#define AT(member) offsetof(struct archive_options, member)

static const struct flag archive_flags[] = {
    {'i', "input", VALUE_REQUIRED, "FILE", store_sole_input, AT(input.input),
     "the recording (default: perf.data)"},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, AT(output),
     "where to write (default: the recording's name and .bundle)"},
    ALWAYS_FLAG(0, "all", "put the recording itself in the bundle"),
    {0, "unpack", VALUE_NONE, NULL, store_bool, AT(unpacks),
     "put the binaries of a bundle, or of perf's archive, into perf's cache"},
    {'f', "force", VALUE_NONE, NULL, store_bool, AT(input.trusts_other_owners), FORCE_HELP},
    {'q', "quiet", VALUE_NONE, NULL, store_quiet, 0, "print only errors"},
    {0},
};

static int write_bundle(struct reader *reader, const char *path, const struct text *attachments)
{
    CLEANUP(output_release) struct output output = {0};

    TRY(output_open(&output, path));
    const struct inject_options copying = {
        .attachments = cursor_over(attachments->bytes, attachments->size, false),
        .output = {output.fd, path, output.is_stream, .notifier = &console_notifier},
    };
    TRY(inject_copy(reader, &copying));
    return output_install_finished(&output);
}

static int unpack(const struct archive_options *options, const char *path)
{
    CLEANUP(globfree) glob_t found = {0};

    if (options->output)
        return failure(EINVAL, "--unpack takes no -o; PERF_BUILDID_DIR names another cache");
    if (!path && (glob("perf*.{tar.bz2,bundle}", GLOB_BRACE, NULL, &found) || found.gl_pathc > 1))
        return failure(ENOENT, "name the file to unpack: %zu match perf*.tar.bz2 or perf*.bundle",
                       found.gl_pathc);
    return archive_unpack(path ?: found.gl_pathv[0], options->input.trusts_other_owners,
                          &console_notifier);
}

static int run_archive(const struct invocation *invocation)
{
    struct archive_options *options = invocation->options;
    const char *input = invocation->words[0] ?: options->input.input ?: "perf.data";
    AUTO(session) struct session *session = NULL;
    AUTO(reader) struct reader *reader = NULL;
    AUTO_TEXT struct text attachments = {0};
    size_t added;

    if (invocation->words[0] && (invocation->words[1] || options->input.input))
        return failure(EINVAL, "a bundle holds one recording");
    if (options->unpacks)
        return unpack(options, invocation->words[0] ?: options->input.input);
    AUTO_FREE char *output =
        TRY_MEMORY(options->output ? mem_strdup(options->output) : mem_printf("%s.bundle", input));

    TRY(reader_open(input, &reader));
    if (!reader->file.is_regular || strcmp(input, "-") == 0)
        return failure(ESPIPE, "the recording is read twice, so save it to a file first");
    options->input.input = input;
    /* A trace cannot be decoded through a binary that is left out, however briefly it ran. */
    TRY(itrace_options_parse(&options->input.itrace, "b"));
    TRY(input_open(&options->input, &session));
    TRY(archive_gather(session, &attachments, &added));
    TRY(write_bundle(reader, output, &attachments));
    notify(&console_notifier, "added %zu file%s; on any machine, run 'perk report -i %s'", added,
           added == 1 ? "" : "s", output);
    return 0;
}

const struct command archive_command = {
    .name = "archive",
    .summary = "Bundle a recording with its binaries, for another machine",
    .usage = "[FLAGS] [FILE]",
    .syntax = {.groups = (const struct flag_group[]){{archive_flags, 0}, {0}},
               .unsupported = "--exclude-buildids"},
    .takes_words = true,
    .options_size = sizeof(struct archive_options),
    .run = run_archive,
};

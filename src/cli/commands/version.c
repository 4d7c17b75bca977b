#include "build_options.h"
#include "cli/command.h"
#include "kernel/sysfs.h"
#include "views/python/interpreter.h"

/* perf's names for optional parts. One is on if perk does what it does for perf; others are off. */
static const struct perf_feature {
    const char *name;
    const char *macro;
    bool is_built;
    bool (*can_load)(void); /* may be NULL */
} perf_features[] = {
    {"aio", "HAVE_AIO_SUPPORT"},
    {"bpf", "HAVE_LIBBPF_SUPPORT"},
    {"bpf_skeletons", "HAVE_BPF_SKEL"},
    {"debuginfod", "HAVE_DEBUGINFOD_SUPPORT", HAVE_LIBDEBUGINFOD},
    {"dwarf", "HAVE_LIBDW_SUPPORT", true},
    {"dwarf_getlocations", "HAVE_LIBDW_SUPPORT", true},
    {"dwarf-unwind", "HAVE_DWARF_UNWIND_SUPPORT", true},
    {"libcapstone", "HAVE_LIBCAPSTONE_SUPPORT", HAVE_CAPSTONE},
    {"libdw-dwarf-unwind", "HAVE_LIBDW_SUPPORT", true},
    {"libelf", "HAVE_LIBELF_SUPPORT", true},
    {"libopencsd", "HAVE_CSTRACE_SUPPORT", HAVE_OPENCSD},
    {"libperl", "HAVE_LIBPERL_SUPPORT"},
    {"libpfm4", "HAVE_LIBPFM", HAVE_LIBPFM4},
    {"libpython", "HAVE_LIBPYTHON_SUPPORT", HAVE_PYTHON, python_can_load},
    {"libslang", "HAVE_SLANG_SUPPORT", HAVE_NCURSESW},
    {"libtraceevent", "HAVE_LIBTRACEEVENT", true},
    {"lzma", "HAVE_LZMA_SUPPORT", HAVE_LIBLZMA},
    {"zlib", "HAVE_ZLIB_SUPPORT", true},
    {"zstd", "HAVE_ZSTD_SUPPORT", true},
    {0},
};

static bool is_on(const struct perf_feature *feature)
{
    return feature->is_built && (!feature->can_load || feature->can_load());
}

static void add_feature(struct text *output, const struct perf_feature *feature)
{
    text_printf(output, "%22s: [ %s ]  # %s\n", feature->name, is_on(feature) ? "on " : "OFF",
                feature->macro);
}

static const struct flag version_flags[] = {
    {0, "build-options", VALUE_NONE, NULL, store_bool, 0, "list the optional libraries"},
    {0},
};

static int run_version(const struct invocation *invocation)
{
    const bool *lists_libraries = invocation->options;
    AUTO_TEXT struct text output = {0};

    if (started_as_perf()) {
        text_add(&output, "perf version " PERK_VERSION_AS_PERF "\n");
        for (size_t i = 0; *lists_libraries && perf_features[i].name; i++)
            add_feature(&output, &perf_features[i]);
    } else {
        text_add(&output, "perk version " PERK_VERSION_STRING "\n");
        text_add(&output, *lists_libraries ? PERK_BUILD_OPTIONS : "");
    }
    return sink_flush(&console_stdout, &output);
}

const struct command version_command = {
    .name = "version",
    .summary = "Print perk's version",
    .usage = "[--build-options]",
    .syntax = {.groups = (const struct flag_group[]){{version_flags, 0}, {0}}},
    .options_size = sizeof(bool),
    .run = run_version,
};

static const struct flag check_flags[] = {
    {'q', "quiet", VALUE_NONE, NULL, store_bool, 0, "answer only by the exit status"},
    {0},
};

static int run_check(const struct invocation *invocation)
{
    const bool *is_quiet = invocation->options;
    AUTO_NAMES struct names names = {0};
    AUTO_TEXT struct text output = {0};
    bool has_all = true;

    if (!invocation->words[0] || invocation->words[1])
        return failure(EINVAL, "name the features in one list, as in libelf,zstd");
    TRY(names_split(&names, invocation->words[0], ","));
    vec_each(name, &names.list) {
        const struct perf_feature *feature = perf_features;

        while (feature->name && strcasecmp(feature->name, *name) != 0 &&
               strcasecmp(feature->macro, *name) != 0)
            feature++;
        has_all &= is_on(feature);
        if (feature->name && !*is_quiet)
            add_feature(&output, feature);
        else if (!*is_quiet)
            notify(&console_notifier, "perk has no feature '%s'", *name);
    }
    TRY(sink_flush(&console_stdout, &output));
    return has_all ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct command feature_subcommand = {
    .name = "check feature",
    .summary = "Exit with 0 if perk has all of these features of perf",
    .usage = "[-q] FEATURE[,FEATURE]...",
    .syntax = {.groups = (const struct flag_group[]){{check_flags, 0}, {0}}},
    .takes_words = true,
    .options_size = sizeof(bool),
    .run = run_check,
};

const struct command check_command = {
    .name = "check",
    .summary = "Tell a script whether a feature is there",
    .usage = "SUBCOMMAND [FLAGS]",
    .subcommands = (const struct command *const[]){&feature_subcommand, NULL},
};

#include "build_options.h"
#include "cli/command.h"

static const struct flag version_flags[] = {
    {0, "build-options", VALUE_NONE, NULL, store_bool, 0, "list the optional libraries"},
    {0},
};

static int run_version(const struct invocation *invocation)
{
    const bool *lists_libraries = invocation->options;
    AUTO_TEXT struct text output = {0};

    text_add(&output, "perk version " PERK_VERSION_STRING "\n");
    if (*lists_libraries)
        text_add(&output, PERK_BUILD_OPTIONS);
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

#include "cli/plugins.h"

#include "build_options.h"
#include "cli/console.h"
#include "session/filter/plugin.h"
#include "session/filter/plugin_output.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

static int store_plugin(void *field, struct flag_use use)
{
    struct plugin_options *options = field;

    if (!*use.value)
        return failure(EINVAL, "the name is empty");
    if (options->count == PLUGIN_LIMIT)
        return failure(E2BIG, "the limit is %d plugins", PLUGIN_LIMIT);
    options->paths[options->count++] = use.value;
    return 0;
}

/* perf has one plugin, and takes its arguments on either side of it. */
static int store_argument(void *field, struct flag_use use)
{
    struct plugin_options *options = field;

    if (options->argument_count == PLUGIN_ARGUMENT_LIMIT)
        return failure(E2BIG, "the limit is %d arguments", PLUGIN_ARGUMENT_LIMIT);
    options->arguments[options->argument_count++] =
        (struct plugin_argument){use.value, MAX(options->count, 1) - 1};
    return 0;
}

#define PLUGINS offsetof(struct session_options, plugins)

const struct flag plugin_flags[] = {
    {0, "dlfilter", VALUE_REQUIRED, "FILE", store_plugin, PLUGINS,
     "let this plugin filter the samples; several form a chain"},
    {0, "dlarg", VALUE_REQUIRED, "TEXT", store_argument, PLUGINS,
     "an argument for the plugin before it"},
    {0},
};

enum {
    FOLDER_LIMIT = 6
};

struct folders {
    size_t count;
    char paths[FOLDER_LIMIT][PATH_MAX];
};

static void add_folder(struct folders *folders, const char *base, const char *rest)
{
    char *resolved = folders->paths[folders->count];
    char path[PATH_MAX];

    if (!base || (size_t)snprintf(path, sizeof(path), "%s/%s", base, rest) >= sizeof(path) ||
        !realpath(path, resolved))
        return;
    for (size_t i = 0; i < folders->count; i++)
        if (strcmp(folders->paths[i], resolved) == 0)
            return;
    folders->count++;
}

/* Those that exist, each once, in the order of the search. */
static void find_folders(struct folders *folders)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);

    if (program)
        *strrchr(program, '/') = '\0';
    folders->count = 0;
    add_folder(folders, ".", "");
    add_folder(folders, program, PERK_PLUGINS_FROM_BINDIR);
    add_folder(folders, getenv("PERF_EXEC_PATH"), "dlfilters");
    add_folder(folders, "/usr/lib/perf-core", "dlfilters");
    add_folder(folders, "/usr/libexec/perf-core", "dlfilters");
    add_folder(folders, "/usr/local/libexec/perf-core", "dlfilters");
}

/* They outlive the run: C++'s `cout` keeps the stream, and flushes it at exit. */
static struct plugin_output output;
static char found_paths[PLUGIN_LIMIT][PATH_MAX];

/* A plugin may call exit() in the middle of a batch. */
static void write_held_output(void)
{
    struct text *held = TAKE(output.holder);

    if (held)
        output.failure = sink_flush(&output.sink, held);
}

int plugins_prepare(struct plugin_options *options, const struct sink *sink)
{
    struct folders folders;

    if (!options->count)
        return options->argument_count ? failure(EINVAL, "--dlarg needs a --dlfilter") : 0;
    find_folders(&folders);
    for (size_t i = 0; i < options->count; i++)
        for (size_t j = 0; j < folders.count && !strchr(options->paths[i], '/'); j++)
            if (snprintf(found_paths[i], PATH_MAX, "%s/%s", folders.paths[j], options->paths[i]) <
                    PATH_MAX &&
                access(found_paths[i], R_OK) == 0)
                options->paths[i] = found_paths[i];

    output.sink = *sink;
    TRY(plugin_output_open(&output));
    stdout = output.stream;
    options->output = &output;
    return atexit(write_held_output) ? out_of_memory() : 0;
}

int plugins_prepare_beside(struct plugin_options *options, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    bool is_stdout = strcmp(path, "-") == 0 || file_is_same(fd, STDOUT_FILENO);

    return plugins_prepare(options, is_stdout ? &console_stderr : &console_stdout);
}

static int describe_plugin(const char *folder, const char *name, bool at_length, struct text *list)
{
    AUTO_FREE char *path = mem_printf("%s/%s", folder, name);
    CLEANUP(plugin_close) struct plugin plugin = {0};
    const char *details = NULL;

    if (!path)
        return -ENOMEM;
    if (plugin_open(&plugin, path) < 0 || (!plugin.filter && !plugin.filter_early))
        return 0;

    const char *summary = plugin.describe ? plugin.describe(&details) : NULL;
    text_add(list, "  ");
    text_add_name(list, name);
    text_printf(list, "%*s %s\n", 36 - (int)MIN(strlen(name), 36), "", summary ?: "");
    while (at_length && details && *details) {
        int length = (int)strcspn(details, "\n");
        text_printf(list, "%39s%.*s\n", "", length, details);
        details += length + (details[length] == '\n');
    }
    return 0;
}

static int is_library(const struct dirent *entry)
{
    return ends_with(entry->d_name, ".so");
}

int plugins_list(bool with_long_descriptions)
{
    AUTO_TEXT struct text list = {0};
    struct folders folders;
    int result = 0;

    find_folders(&folders);
    text_add(&list, "List of available dlfilters:\n");
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE struct dirent **entries = NULL;
        int count = scandir(folders.paths[i], &entries, is_library, alphasort);

        for (int j = 0; j < count; j++) {
            result = result
                         ?: describe_plugin(folders.paths[i], entries[j]->d_name,
                                            with_long_descriptions, &list);
            free(entries[j]);
        }
    }
    return result ?: sink_flush(&console_stdout, &list);
}

#include "cli/input.h"

#include "cli/console.h"
#include "format/file_header.h"
#include "record/recorder.h"
#include "views/inspect/inspect.h"

#include <fcntl.h>
#include <sys/stat.h>

static int store_itrace(void *field, struct flag_use use)
{
    return itrace_options_parse(field, use.value);
}

int store_quiet(void *field, struct flag_use use)
{
    (void)field;
    if (!use.negated)
        console_be_quiet();
    return 0;
}

/* A search passes over what it cannot read, so a slip in a path would go unnoticed. */
static int store_readable_path(void *field, struct flag_use use)
{
    if (use.value && access(use.value, R_OK) < 0)
        return failure_errno("cannot read %s", use.value);
    return store_string(field, use);
}

int store_sole_input(void *field, struct flag_use use)
{
    const char *earlier = *(const char **)field;

    if (earlier && strcmp(earlier, use.value) != 0)
        return failure(EINVAL,
                       "this command reads one recording, and was given '%s' and '%s'\n"
                       "'perk flamegraph' and 'perk export' merge several",
                       earlier, use.value);
    return store_string(field, use);
}

int store_listed_input(void *field, struct flag_use use)
{
    struct input_list *list = field;

    if (strcmp(use.value, "-") == 0)
        vec_each(path, &list->paths)
            if (strcmp(*path, "-") == 0)
                return failure(EINVAL, "standard input can be read only once");
    return vec_push(&list->paths, use.value);
}

const struct flag input_list_flags[] = {
    {'i', "input", VALUE_REQUIRED, "FILE", store_listed_input, 0,
     "a recording, or - for standard input; repeat it to merge several\n"
     "(default: a piped standard input, or perf.data)"},
    {0},
};

#define OPTION(member) offsetof(struct session_options, member)

const struct flag input_flags[] = {
    {'i', "input", VALUE_REQUIRED, "FILE", store_sole_input, OPTION(input), INPUT_HELP},
    {'f', "force", VALUE_NONE, NULL, store_bool, OPTION(trusts_other_owners), FORCE_HELP},
    {0, "strict", VALUE_NONE, NULL, store_bool, OPTION(is_strict), STRICT_HELP},
    {0, "inline", VALUE_NONE, NULL, store_enum, OPTION(inlines),
     "show inlined functions as frames; --no-inline does not", .on = INLINE_ALWAYS,
     .off = INLINE_NEVER},
    {0, "max-stack", VALUE_REQUIRED, "N", store_unsigned, OPTION(max_stack),
     "use only the innermost N frames of a stack"},
    {0, "itrace", VALUE_ATTACHED, "LETTERS", store_itrace, OPTION(itrace),
     "what to make of a hardware trace: i[PERIOD] instructions, y cycles,\n"
     "b branches, c calls, r returns, x transactions, w ptwrite, p power,\n"
     "o aux-output, I interrupts, M memory, f first-level cache, m last-level\n"
     "cache, t TLB, a remote, e errors, g[N] call chains, l[N] last branches,\n"
     "G and L those on recorded samples, sN skip, q quick, A rough IPC,\n"
     "Z no time, T timestamps as kernel time, d log"},
    {0, "no-itrace", VALUE_NONE, NULL, store_bool, OPTION(itrace.is_off),
     "leave a hardware trace aside"},
    {0, "demangle", VALUE_NONE, NULL, store_inverted_bool, OPTION(symbols.keep_mangled),
     "demangle names (the default); --no-demangle does not"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, OPTION(symbols.show_parameters),
     "show C++ names with their parameters"},
    {'q', "quiet", VALUE_NONE, NULL, store_quiet, 0, "show no notes and no progress"},
    {0},
};

const struct flag session_flags[] = {
    {'k', "vmlinux", VALUE_REQUIRED, "FILE", store_readable_path, OPTION(symbols.vmlinux),
     "take the kernel's names, lines and code from this file"},
    {0, "ignore-vmlinux", VALUE_NONE, NULL, store_bool, OPTION(symbols.ignores_vmlinux),
     "use no vmlinux, even if one is found"},
    {0, "kallsyms", VALUE_REQUIRED, "FILE", store_readable_path, OPTION(symbols.kallsyms),
     "take the kernel's names from this copy of /proc/kallsyms"},
    {0, "symfs", VALUE_REQUIRED, "DIR", store_readable_path, OPTION(symbols.symfs),
     "look for binaries and debug files under this root"},
    {0, "symbol-dir", VALUE_REQUIRED, "DIR", store_readable_path, OPTION(symbols.symbol_dir),
     "also look for them in this folder, by build-id or else by name"},
    {0, "jobs", VALUE_REQUIRED, "N", store_unsigned, OPTION(jobs),
     "work on N threads (default: one for each CPU, fewer in top)"},
    {0},
};

const struct flag hybrid_flags[] = {
    {0, "hybrid-merge", VALUE_NONE, NULL, store_enum, OPTION(cores),
     "show an event on several kinds of core as one (the default, except in\n"
     "the text of report); --no-hybrid-merge splits it",
     .on = CORES_MERGED, .off = CORES_APART},
    {0},
};

#define HEADER(member) offsetof(struct header_options, member)

const struct flag header_flags[] = {
    {0, "header", VALUE_NONE, NULL, store_bool, HEADER(shows_header),
     "first show where and how the recording was made"},
    {0, "header-only", VALUE_NONE, NULL, store_bool, HEADER(shows_only_header),
     "show that and nothing else"},
    {'I', "show-info", VALUE_NONE, NULL, store_bool, HEADER(with_topology),
     "show the header with CPUs, caches and memory nodes"},
    {0},
};

int header_show(const struct header_options *options, const struct session *session)
{
    if (options->shows_header || options->shows_only_header || options->with_topology)
        return inspect_header(session, options->with_topology, &console_stdout);
    return 0;
}

const char *input_default(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

int input_open(const struct session_options *options, struct session **session)
{
    struct session_options completed = *options;

    completed.notifier = completed.notifier ?: &console_notifier;
    completed.itrace.output = &console_stdout;
    completed.input = completed.input ?: input_default();

    if (!completed.plugins.output)
        TRY(plugins_prepare(&completed.plugins, &console_stdout));
    TRY(console_start_progress());
    notify_progress(&console_notifier, "reading", 0, 0);
    int result = session_open(&completed, session);
    if (result == -ENOENT)
        return failure(ENOENT,
                       "%s\n'perk record -- COMMAND' makes a recording; -i FILE reads another",
                       failure_message());
    return result;
}

int input_dump(const struct session_options *options)
{
    struct session_options undecoded = *options;
    AUTO(session) struct session *session = NULL;

    undecoded.itrace.is_off = true; /* a dump shows the packets instead */
    TRY(input_open(&undecoded, &session));
    return inspect_records(session, true, &console_stdout);
}

void input_take_wall_time(struct record_options *record, struct session_options *options)
{
    struct selection_options *selection = &options->selection;

    if (record->events.count == 1 && strcmp(record->events.items[0], WALL_TIME_EVENT_NAME) == 0) {
        record->events.count = 0;
        selection->event = WALL_TIME_EVENT_NAME;
    }
    record->off_cpu |= selection->event || selection->hides_idle || selection->shows_wakers;
}

void input_list_release(struct input_list *list)
{
    vec_release(&list->paths);
    free(list->event_name);
}

size_t input_list_count(const struct input_list *list)
{
    return MAX(list->paths.count, 1);
}

int input_list_check_output(const struct input_list *list, const char *path)
{
    struct stat output;
    struct stat input;

    if (strcmp(path, "-") == 0 || stat(path, &output) < 0)
        return 0;
    for (size_t i = 0; i < input_list_count(list); i++)
        if (stat(list->paths.count ? list->paths.items[i] : input_default(), &input) == 0 &&
            input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return failure(EINVAL, "%s is a recording to read; choose another name for -o", path);
    return 0;
}

int input_list_open(struct input_list *list, size_t index, struct session **session)
{
    /* A slip in the last path should not cost the time to read all the others. */
    for (size_t i = 1; index == 0 && i < list->paths.count; i++)
        if (strcmp(list->paths.items[i], "-") != 0 && access(list->paths.items[i], R_OK) < 0)
            return failure_errno("cannot read %s", list->paths.items[i]);
    if (!list->options.plugins.output)
        TRY(plugins_prepare(&list->options.plugins, &console_stdout));
    return input_list_open_path(list, list->paths.count ? list->paths.items[index] : NULL, session);
}

int input_list_disguise_events(struct input_list *list, const char **event_name)
{
    TRY(disguise_init(&list->disguise));
    if (!*event_name)
        return 0;
    *event_name = TRY_MEMORY(list->event_name = mem_strdup(*event_name));
    disguise_name(&list->disguise, list->event_name);
    return 0;
}

int input_list_open_path(const struct input_list *list, const char *path, struct session **session)
{
    struct session_options options = list->options;

    options.input = path;
    TRY(input_open(&options, session));
    vec_each(event, &session_header(*session)->events)
        (*event)->has_final_name = disguise_name(&list->disguise, (*event)->name);
    vec_each(whole, &session_header(*session)->wholes)
        disguise_name(&list->disguise, (*whole)->name);
    return 0;
}

int input_explain_word(int result, const char *word)
{
    AUTO_CLOSE int fd = open(word, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    uint8_t start[PIPE_HEADER_SIZE];
    struct saved_failure original = {0};
    struct file_kind kind;

    failure_save(&original, result);
    if (fd < 0 || pread(fd, start, sizeof(start), 0) != sizeof(start) ||
        file_kind_detect(start, sizeof(start), &kind) < 0)
        return failure_restore(&original);
    return failure(-result, "'%s' is a recording; put -i before it", word);
}

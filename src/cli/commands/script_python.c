#include "cli/commands/script_python.h"

#include "base/lack_of_memory.h"
#include "views/python/python.h"

#include <glob.h>
#include <stdio.h>

#define AT(member) offsetof(struct script_python_options, member)

const struct flag script_python_flags[] = {
    {'s', "script", VALUE_REQUIRED, "FILE", store_string, AT(script),
     "give the samples to this Python script, with the words that follow as its arguments"},
    {'g', "gen-script", VALUE_REQUIRED, "python", store_string, AT(language),
     "write perf-script.py, or this FILE.py, with a handler for each event"},
    {'l', "list", VALUE_NONE, NULL, store_bool, AT(lists_scripts),
     "list the scripts that perf has installed"},
    {0},
};

static volatile sig_atomic_t is_interrupted;

static void note_interrupt(int signal_number)
{
    is_interrupted = signal_number;
}

/* Scripts expect the variable, even where perf is not installed. */
static int installed_path(char path[PATH_MAX], const char *folder, const char *name,
                          const char *end)
{
    bool is_in_libexec = access("/usr/libexec/perf-core", F_OK) == 0;

    if (setenv("PERF_EXEC_PATH", is_in_libexec ? "/usr/libexec/perf-core" : "/usr/lib/perf-core",
               false) < 0)
        return out_of_memory();
    if (snprintf(path, PATH_MAX, "%s/scripts/python/%s%s%s", getenv("PERF_EXEC_PATH"), folder, name,
                 end) >= PATH_MAX)
        return failure(ENAMETOOLONG, "the path of the script is too long");
    return 0;
}

/* Adds a space, and the rest of the line that has the label, if any has. */
static void add_comment(struct text *output, const char *contents, const char *label)
{
    const char *found = strstr(contents, label);
    const char *start = found ? found + strlen(label) : "";

    start += strspn(start, " ");
    text_printf(output, " %.*s", (int)strcspn(start, "\n"), start);
}

static int list_scripts(void)
{
    enum {
        NAME_COLUMN = 38,
        LARGEST_FILE = 1 << 20,
    };
    CLEANUP(globfree) glob_t found = {0};
    AUTO_TEXT struct text output = {0};
    char pattern[PATH_MAX];

    TRY(installed_path(pattern, "bin/", "*", "-report"));
    TRY_ALLOCATING(glob(pattern, 0, NULL, &found) != 0);
    if (!found.gl_pathc)
        return failure(ENOENT, "there is no %s; install perf, or set PERF_EXEC_PATH", pattern);
    text_add(&output, "List of available trace scripts:\n");
    for (char **path = found.gl_pathv; *path; path++) {
        AUTO_TEXT struct text contents = {0};
        size_t column = output.size + NAME_COLUMN;

        TRY(file_read(*path, LARGEST_FILE, &contents));
        text_printf(&output, "  %.*s", (int)(strlen(basename(*path)) - strlen("-report")),
                    basename(*path));
        add_comment(&output, text_string(&contents), "args:");
        text_add_repeated(&output, ' ', column - MIN(column, output.size));
        add_comment(&output, text_string(&contents), "description:");
        text_add_char(&output, '\n');
    }
    return sink_flush(&console_stdout, &output);
}

/* As in perf, it may start with its language, or be one that perf installed. */
static int find_script(const char *name, char installed[PATH_MAX], const char **path)
{
    if (ends_with(name, ".pl") || strncasecmp(name, "perl:", 5) == 0)
        return failure(ENOTSUP, "perk runs scripts in Python, and none in Perl");
    if (strncasecmp(name, "python:", 7) == 0 || strncasecmp(name, "py:", 3) == 0)
        name = strchr(name, ':') + 1;
    TRY(installed_path(installed, "", name, ""));
    *path = access(name, F_OK) < 0 && access(installed, F_OK) == 0 ? installed : name;
    return access(*path, R_OK) < 0 ? failure_errno("cannot read the script %s", *path) : 0;
}

static bool shapes_lines(const struct script_options *lines)
{
    const char *bytes = (const char *)lines;

    for (size_t i = 0; i < sizeof(*lines); i++)
        if (bytes[i] && i != offsetof(struct script_options, nanoseconds))
            return true;
    return false;
}

/* As main() would, for a command that takes no words. */
static int refuse_word(const char *word)
{
    input_explain_word(
        failure(EINVAL, "unexpected argument '%s'; only a script takes any, after -s", word), word);
    return console_show_failure(EXIT_USAGE);
}

int script_python_run(const struct script_python_options *options,
                      const struct session_options *input, const struct header_options *header,
                      const struct script_options *lines, char **arguments)
{
    struct python_options python = {
        .new_script = "perf-script.py", .arguments = arguments, .is_interrupted = &is_interrupted};
    AUTO(session) struct session *session = NULL;
    char installed[PATH_MAX];

    if (*arguments && !options->script)
        return refuse_word(*arguments);
    if (options->lists_scripts)
        return list_scripts();
    if (options->script && options->language)
        return failure(EINVAL, "-s and -g exclude each other");
    if (options->language && ends_with(options->language, ".py"))
        python.new_script = options->language;
    else if (options->language && strcasecmp(options->language, "python") != 0 &&
             strcasecmp(options->language, "py") != 0)
        return failure(ENOTSUP, "-g writes only python, not '%s'", options->language);
    if (shapes_lines(lines))
        return failure(EINVAL, "a script prints for itself, so flags that shape perk's lines, such "
                               "as -F, -G and --show-task-events, cannot go with one");
    if (options->script)
        TRY(find_script(options->script, installed, &python.script));

    TRY(input_open(input, &session));
    console_end_progress(); /* the terminal is the script's */
    TRY(header_show(header, session));
    if (header->shows_only_header)
        return 0;
    sigaction(
        SIGINT,
        &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = SA_RESTART | SA_RESETHAND},
        NULL);
    return python_run(session, &python, console_stdout);
}

/* perf installs a shell script for each half, in which `perf` here stands for this program. */
static int run_half(const char *suffix, char **words, bool is_system_wide)
{
    AUTO_VEC VEC(const char *) command = {0};
    char path[PATH_MAX];

    if (!*words)
        return failure(EINVAL, "name a script; 'perk script -l' lists them");
    TRY(installed_path(path, "bin/", *words, suffix));
    if (access(path, R_OK) < 0)
        return failure(ENOENT, "there is no %s; 'perk script -l' lists the scripts", path);
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    if (!program)
        return failure_errno("cannot find perk's own path");

    const char *start[] = {"sh", "-c",    "perk=$1; shift; perf() { \"$perk\" \"$@\"; }; . \"$0\"",
                           path, program, "-a"};
    for (size_t i = 0; i < COUNT_OF(start) - !is_system_wide; i++)
        TRY(vec_push(&command, start[i]));
    do
        TRY(vec_push(&command, *++words));
    while (*words);
    execv("/bin/sh", (char *const *)command.items);
    return failure_errno("cannot run /bin/sh");
}

/* As in perf, it is of the whole machine unless a command, or another target, follows. */
static int run_record(const struct invocation *invocation)
{
    char **words = invocation->words;
    bool has_target = !*words || *flags_first_word(&record_command.syntax, words + 1);

    for (char **word = words; !has_target && *++word;) {
        const char *value;
        const struct flag *flag = flags_find_with_value(&record_command.syntax, *word, &value);
        has_target = flag && flag->letter && strchr("ptuC", flag->letter);
    }
    return run_half("-record", words, !has_target);
}

static int run_report(const struct invocation *invocation)
{
    return run_half("-report", invocation->words, false);
}

#define HALF(word, what, rest, function)                                                    \
    &(const struct command)                                                                 \
    {                                                                                       \
        .name = "script " word, .summary = (what), .usage = "NAME " rest,                   \
        .syntax = {.groups = (const struct flag_group[]){{0}}, .stop_at_first_word = true}, \
        .takes_words = true, .options_size = 1, .run = (function)                           \
    }

const struct command *const script_subcommands[] = {
    HALF("record", "Record the events that one of perf's scripts needs", "[FLAGS] [COMMAND]",
         run_record),
    HALF("report", "Run one of perf's scripts", "[ARGUMENTS]", run_report),
    NULL,
};

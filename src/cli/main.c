#include "base/pool.h"
#include "build_options.h"
#include "cli/command.h"
#include "cli/commands/record.h"
#include "cli/input.h"
#include "cli/pager.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <nss.h>
#include <signal.h>

enum {
    EXIT_CLOSED_PIPE = 128 + SIGPIPE,
};

enum paging {
    PAGING_BY_CONFIG,
    PAGING_ALWAYS,
    PAGING_NEVER,
};

static const char *own_name(void)
{
    return started_as_perf() ? "perf" : "perk";
}

static int exit_status(int result)
{
    if (result == -EPIPE)
        return EXIT_CLOSED_PIPE;
    if (result == -ENOMEM && mem_address_space_limit() != UINT64_MAX)
        failure_set_message("%s; 'ulimit -v' limits the address space to %" PRIu64 " MiB",
                            failure_message(), mem_address_space_limit() >> 20);
    return result < 0 ? console_show_failure(EXIT_FAILURE) : result;
}

static int print_overview(void)
{
    AUTO_TEXT struct text help = {0};

    text_printf(&help, "usage: %s [--no-pager] [--buildid-dir DIR] COMMAND [FLAGS]\n\n",
                own_name());
    for (size_t i = 0; commands[i]; i++)
        text_printf(&help, "  %-14s %s\n", commands[i]->name, commands[i]->summary);
    /* CPython knows perf by the name of that file. */
    text_add(&help, "\nA recording is called perf.data, unless -o or -i says otherwise.\n");
    text_printf(&help, "'%s COMMAND --help' lists a command's flags.\n", own_name());
    return sink_flush(&console_stdout, &help);
}

static int print_help(const struct command *command)
{
    AUTO_TEXT struct text help = {0};

    text_printf(&help, "usage: %s %s %s\n\n%s.\n\n", own_name(), command->name, command->usage,
                command->summary);
    subcommands_each(each, command)
        text_printf(&help, "  %-14s %s\n", subcommand_word(*each), command_resolve(*each).summary);
    if (command->subcommands)
        text_printf(&help, "\n'perk %s SUBCOMMAND --help' lists its flags.\n%s", command->name,
                    command->run ? "\n" : "");
    if (command->run)
        flags_describe(&command->syntax, &help);
    if (command->add_help)
        command->add_help(&help);
    return sink_flush(&console_stdout, &help);
}

static bool has_flags(const struct command *command, const struct flag *flags)
{
    for (const struct flag_group *group = command->syntax.groups; group->flags; group++)
        if (group->flags == flags)
            return true;
    return false;
}

/* Defaults come first, so that the user's flags override them. */
static int configure(const struct command *command, enum paging paging, struct config *config,
                     char **words, void *options)
{
    const char *name = (command->original ?: command)->name;

    if (command->run == config_command.run)
        return 0; /* which reads the files that its flags choose */
    TRY(config_load(config, CONFIG_SYSTEM | CONFIG_USER));
    console_use_pager(paging == PAGING_BY_CONFIG ? config_wants_pager(config, name)
                                                 : paging == PAGING_ALWAYS);
    if (has_flags(command, record_flags))
        name = record_command.name;
    return config_apply(config, name, &command->syntax, words, options);
}

static int parse_and_run(const struct command *command, const struct invocation *invocation)
{
    int result = flags_parse(&command->syntax, invocation->words, invocation->options);
    if (result == FLAGS_HELP_WANTED)
        return exit_status(print_help(command));
    if (result == 0 && invocation->words[0] && !command->takes_words) {
        result = failure(EINVAL, "unexpected argument '%s'; usage: perk %s %s",
                         invocation->words[0], command->name, command->usage);
        if (has_flags(command, input_flags) || has_flags(command, input_list_flags))
            result = input_explain_word(result, invocation->words[0]);
    }
    return result < 0 ? console_show_failure(EXIT_USAGE) : exit_status(command->run(invocation));
}

/* Of a command that has nothing but subcommands, none of which was named. */
static int explain_subcommands(const struct command *command, const char *word)
{
    if (!word || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        return exit_status(print_help(command));

    char name[64];
    snprintf(name, sizeof(name), "%s %s", command->name, word);
    if (command_refuse_lacking(name) == 0)
        failure_set_message("'%s' is not a subcommand of perk's %s; 'perk %s --help' lists them",
                            word, command->name, command->name);
    return console_show_failure(EXIT_USAGE);
}

static int run(const struct command *command, enum paging paging, char **words, char **command_line)
{
    AUTO_CONFIG struct config config = {0};

    if (!command->run)
        return explain_subcommands(command, *words);

    AUTO_FREE void *options = command->defaults ? mem_copy(command->defaults, command->options_size)
                                                : mem_zeroed(1, command->options_size);
    if (!options)
        return console_show_failure(EXIT_FAILURE);

    struct invocation invocation = {options, words, command_line, &config};
    int status = exit_status(configure(command, paging, &config, words, options));
    if (status == 0)
        status = parse_and_run(command, &invocation);
    console_end_progress();
    if (command->release)
        command->release(options);
    return exit_status(pager_wait()) ?: status;
}

/*
 * A file must not get the number of a closed standard stream, or messages would land in it. The
 * placeholders can be neither read nor written, and a command that perk runs does not get them.
 */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/", O_PATH | O_CLOEXEC);
}

/* Those before the command's name. */
static int take_global_flags(char ***words, enum paging *paging)
{
    for (const char *word; (word = **words); ++*words) {
        bool pages = strcmp(word, "-p") == 0 || strcmp(word, "--paginate") == 0;
        const char *folder;

        if (pages || strcmp(word, "--no-pager") == 0) {
            *paging = pages ? PAGING_ALWAYS : PAGING_NEVER;
            continue;
        }
        if (starts_with(word, "--debug") || starts_with(word, "--list-") ||
            ends_with(word, "-path"))
            return flags_refuse(word);
        if (strcmp(word, "--buildid-dir") == 0)
            folder = *++*words;
        else if (starts_with(word, "--buildid-dir="))
            folder = strchr(word, '=') + 1;
        else
            break;
        if (!folder || !folder[0])
            return failure(EINVAL, "--buildid-dir needs a folder");
        if (setenv("PERF_BUILDID_DIR", folder, true) < 0)
            return out_of_memory();
    }
    return 0;
}

/* The write then fails with a message. Unlike SIG_IGN, a handler does not pass to a workload. */
static void survive_file_size_limit(int signal_number)
{
    (void)signal_number;
}

/* malloc reserves 64 MiB for each thread's arena, which counts against the limit unused. */
static void fit_arenas_to_address_space(void)
{
    enum {
        ADDRESS_SPACE_PER_ARENA = 1 << 30
    };
    uint64_t limit = mem_address_space_limit();

    if (limit != UINT64_MAX)
        mallopt(M_ARENA_MAX, (int)MIN(1 + limit / ADDRESS_SPACE_PER_ARENA, POOL_MAX_WORKERS));
}

int main(int argc, char **argv)
{
    char **words = argv + MIN(argc, 1);
    enum paging paging = PAGING_BY_CONFIG;

    reserve_standard_streams();
    fit_arenas_to_address_space();
    signal(SIGXFSZ, survive_file_size_limit);
    /* Other sources of users are modules of the machine's C library, which is not this one. */
    if (PERK_STATIC)
        __nss_configure_lookup("passwd", "files");

    if (*words && strcmp(*words, "--complete") == 0)
        return exit_status(complete(words + 1, &console_stdout));

    if (take_global_flags(&words, &paging) < 0)
        return console_show_failure(EXIT_USAGE);

    const char *name = *words ? *words++ : "help";
    bool wants_help = !strcmp(name, "help") || !strcmp(name, "--help") || !strcmp(name, "-h");
    if (wants_help && (!*words || !strcmp(*words, "-a") || !strcmp(*words, "--all")))
        return exit_status(print_overview());
    if (wants_help && **words == '-') {
        failure_set_message("help takes only --all; for the manual, use 'man perk-COMMAND'");
        return console_show_failure(EXIT_USAGE);
    }
    if (!strcmp(name, "--version") || !strcmp(name, "-v"))
        name = "version";

    const struct command *command = command_find(wants_help ? *words : name);
    if (!command)
        return console_show_failure(EXIT_FAILURE);

    /* Parsing changes the words, and recordings keep the command line as it was typed. */
    words += wants_help;
    AUTO_FREE char **own_words =
        mem_copy(words, (size_t)(argv + argc + 1 - words) * sizeof(*words));
    if (!own_words)
        return console_show_failure(EXIT_FAILURE);
    struct command chosen = command_choose(command, own_words);
    return wants_help ? exit_status(print_help(&chosen)) : run(&chosen, paging, own_words, argv);
}

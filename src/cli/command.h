/* A command of `perk`. Each has a file in commands/ and a line in commands.def. */
#pragma once

#include "cli/config.h"
#include "cli/flags.h"

struct invocation {
    void *options;       /* the command's struct, with the flags applied */
    char **words;        /* what was not a flag; ends with NULL */
    char **command_line; /* all of it as typed, from the program's name on */
    const struct config *config;
};

struct command {
    const char *name;
    const char *summary;
    const char *usage; /* what follows "perk NAME" */
    struct flag_syntax syntax;
    bool takes_words;

    size_t options_size;
    const void *defaults;                /* NULL for all zeros */
    void (*release)(void *options);      /* may be NULL */
    void (*add_help)(struct text *help); /* may be NULL; follows the list of flags */

    /* Returns the exit status, or a failure, which main() prints. NULL if only subcommands run. */
    int (*run)(const struct invocation *invocation);

    /* Each is named as in "sched latency". Ends with NULL, and may be NULL. */
    const struct command *const *subcommands;

    /* For an alias, which sets only its name, and may set `summary`, `add_help` and `run`. */
    const struct command *original;
};

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#include "cli/console.h"
#undef COMMAND

/* Ends with NULL. */
extern const struct command *const commands[];

/* Fails, and says what to use instead, for one that only perf has, such as "sched replay". */
MUST_CHECK int command_refuse_lacking(const char *name);

/* NULL, with a failure message, if there is none. */
const struct command *command_find(const char *name);

/*
 * The subcommand that `words` name, which is then taken out of them, or else `command`. As in perf,
 * flags may come before its name, and the first three letters will do.
 */
struct command command_choose(const struct command *command, char **words);

/* The command, or for an alias its original under the new name. */
struct command command_resolve(const struct command *command);

/* Then perk answers as perf does, where programs look. */
static inline bool started_as_perf(void)
{
    return strcmp(program_invocation_short_name, "perf") == 0;
}

/* "latency" for "sched latency". */
static inline const char *subcommand_word(const struct command *subcommand)
{
    return strchr(subcommand->name, ' ') + 1;
}

#define subcommands_each(each, command) \
    for (const struct command *const *each = (command)->subcommands; each && *each; each++)

/*
 * `words` is what follows "perk", up to the word at the cursor, which may be empty. The answer's
 * first line is "files", "folders", "program N" if the last N words are a program and its
 * arguments, or "words". The last is followed by lines of a whole word, a tab and its meaning.
 */
MUST_CHECK int complete(char **words, const struct sink *sink);

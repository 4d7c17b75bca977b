#include "cli/command.h"

#include "base/suggest.h"

const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
    NULL,
};

/* The commands of perf that perk lacks. */
static const struct {
    const char *name;
    const char *instead;
} lacking_commands[] = {
    {"bench", "run perf's own, or any other load, under 'perk stat'"},
    {"daemon", "run 'perk record --overwrite --control' under your service manager"},
    {"ftrace", "use 'perk latency' for the time that a function takes, or trace-cmd"},
    {"iostat", "count the uncore events that 'perk list pmu' shows with 'perk stat -a'"},
    {"kvm", "run perk inside the guest, or count exits with \"perk stat -e 'kvm:*'\""},
    {"kwork", "record the irq and workqueue tracepoints with 'perk record -e'"},
    {"sched replay", "run the program again, under 'perk sched record'"},
    {"sched stats", "'perk sched latency' shows the waits of each thread"},
    {"test", "'perk doctor' checks what can be measured here"},
    {"timechart", "for threads over time, record with --off-cpu or 'perk sched record', then see "
                  "'perk export --format perfetto' or the page of 'perk flamegraph'"},
};

int command_refuse_lacking(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(lacking_commands); i++)
        if (strcmp(lacking_commands[i].name, name) == 0)
            return failure(ENOTSUP, "perf's command '%s' is not supported; %s", name,
                           lacking_commands[i].instead);
    return 0;
}

const struct command *command_find(const char *name)
{
    struct suggestion suggestion = {.typed = name};

    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        suggestion_offer(&suggestion, commands[i]->name);
    }
    if (command_refuse_lacking(name) < 0)
        return NULL;

    const char *hint = suggestion_hint(&suggestion, "");
    failure_set_message("unknown command '%s'%s", name,
                        *hint ? hint : "; 'perk --help' lists the commands");
    return NULL;
}

struct command command_resolve(const struct command *command)
{
    if (!command->original)
        return *command;

    struct command alias = *command->original;
    alias.name = command->name;
    alias.summary = command->summary ?: alias.summary;
    alias.add_help = command->add_help ?: alias.add_help;
    alias.run = command->run ?: alias.run;
    alias.original = command->original;
    return alias;
}

struct command command_choose(const struct command *command, char **words)
{
    subcommands_each(each, command) {
        struct command subcommand = command_resolve(*each);
        char **word = flags_first_word(&subcommand.syntax, words);

        if (!*word || strlen(*word) < 3 || !starts_with(subcommand_word(*each), *word))
            continue;
        for (; *word; word++)
            word[0] = word[1];
        return subcommand;
    }
    return command_resolve(command);
}

#include "cli/command.h"

#include "base/suggest.h"

const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
    NULL,
};

const struct command *command_find(const char *name)
{
    struct suggestion suggestion = {.typed = name};

    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        suggestion_offer(&suggestion, commands[i]->name);
    }
    const char *hint = suggestion_hint(&suggestion, "");
    failure_set_message("unknown command '%s'%s", name,
                        *hint ? hint : "; 'perk --help' lists the commands");
    return NULL;
}

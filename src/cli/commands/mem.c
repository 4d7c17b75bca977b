#include "cli/commands/mem.h"

#include <strings.h>

int store_memory_operations(void *field, struct flag_use use)
{
    AUTO_FREE char *list = TRY_MEMORY(mem_strdup(use.value));
    unsigned *operations = field;

    *operations = 0;
    for (char *rest = list, *word; (word = strsep(&rest, ","));) {
        if (strcasecmp(word, "load") != 0 && strcasecmp(word, "store") != 0)
            return failure(EINVAL, "'%.100s' is neither load nor store", word);
        *operations |= strcasecmp(word, "load") == 0 ? MEMORY_LOADS : MEMORY_STORES;
    }
    return 0;
}

const struct command mem_command = {
    .name = "mem",
    .summary = "Show where loads and stores were served from, and how long they took",
    .usage = "SUBCOMMAND [FLAGS]",
    .subcommands = (const struct command *const[]){&mem_record_command, &mem_report_command, NULL},
};

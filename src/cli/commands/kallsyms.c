#include "base/lack_of_memory.h"
#include "cli/command.h"
#include "symbols/symbol_text.h"

#include <inttypes.h>

#define KALLSYMS "/proc/kallsyms"

static const struct flag kallsyms_flags[] = {
    {'v', "verbose", VALUE_NONE, NULL, store_bool, 0, "as in perf, this adds nothing"},
    {0},
};

static int load(enum kallsyms_part part, const char *module, struct symbol_table *table)
{
    AUTO_STREAM FILE *file = symbol_text_open(KALLSYMS);

    if (!file)
        return failure_errno("cannot read " KALLSYMS);
    int result = kallsyms_parse(file, part, module, table);
    if (result == -EPERM)
        return failure(EPERM, "%s; run as root, or see 'perk doctor'", failure_message());
    return result;
}

/* `module` is NULL for the kernel's own. */
static void add_symbol(struct text *out, const char *name, const struct symbol_entry *symbol,
                       const char *module, uint64_t base)
{
    uint64_t end = symbol->start + symbol->size;

    text_printf(out, "%s: %s %s %#" PRIx64 "-%#" PRIx64 " (%#" PRIx64 "-%#" PRIx64 ")\n", name,
                module ?: "[kernel]", module ?: "[kernel.kallsyms]", symbol->start, end,
                symbol->start - base, end - base);
}

/* The parts of modules lie among each other, so only the list of symbols says whose one is. */
static int add_module_symbol(struct text *out, const char *name)
{
    AUTO_STREAM FILE *modules = NULL;
    AUTO_FREE struct kallsyms_line line = {0};
    CLEANUP(symbol_table_release) struct symbol_table table = {0};
    const struct symbol_entry *symbol = NULL;
    uint64_t base = 0;
    bool is_listed = false;

    TRY_ALLOCATING(!(modules = symbol_text_open("/proc/modules")));
    AUTO_STREAM FILE *symbols = symbol_text_open(KALLSYMS);
    while (symbols && !is_listed && kallsyms_next(symbols, &line))
        is_listed = line.module && strcmp(line.name, name) == 0;
    if (is_listed) {
        TRY(load(KALLSYMS_MODULES, line.module, &table));
        symbol = symbol_table_find_name(&table, name);
    } else if (!symbols || !feof(symbols)) {
        return failure_errno("cannot read " KALLSYMS);
    }
    for (struct loaded_module module; symbol && loaded_module_next(modules, &module);)
        if (module_has_name(line.module, module.name, strlen(module.name)))
            base = module.address;
    if (symbol)
        add_symbol(out, name, symbol, line.module, base);
    else
        text_printf(out, "%s: not found\n", name);
    return 0;
}

static int run_kallsyms(const struct invocation *invocation)
{
    CLEANUP(symbol_table_release) struct symbol_table kernel = {0};
    AUTO_TEXT struct text lines = {0};

    if (!invocation->words[0])
        return failure(EINVAL, "name a symbol, as in 'perk kallsyms schedule'");
    TRY(load(KALLSYMS_KERNEL, NULL, &kernel));
    for (char **name = invocation->words; *name; name++) {
        const struct symbol_entry *symbol = symbol_table_find_name(&kernel, *name);

        if (symbol)
            add_symbol(&lines, *name, symbol, NULL, 0);
        else
            TRY(add_module_symbol(&lines, *name));
    }
    return sink_flush(&console_stdout, &lines);
}

const struct command kallsyms_command = {
    .name = "kallsyms",
    .summary = "Show where symbols are in the running kernel",
    .usage = "SYMBOL...",
    .syntax = {.groups = (const struct flag_group[]){{kallsyms_flags, 0}, {0}}},
    .takes_words = true,
    .options_size = sizeof(bool),
    .run = run_kallsyms,
};

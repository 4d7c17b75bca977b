#include "cli/config.h"
#include "cli/command.h"

struct config_flags {
    bool lists;
    unsigned scope; /* 0 reads both files, and writes the user's */
};

#define AT(member) offsetof(struct config_flags, member)

static const struct flag config_flags[] = {
    {'l', "list", VALUE_NONE, NULL, store_bool, AT(lists), "show all settings (the default)"},
    {0, "user", VALUE_NONE, NULL, store_enum, AT(scope), "use only ~/.perfconfig",
     .on = CONFIG_USER},
    {0, "system", VALUE_NONE, NULL, store_enum, AT(scope), "use only /etc/perfconfig",
     .on = CONFIG_SYSTEM},
    {0},
};

/* All settings if `key` is NULL. */
static int show(unsigned scope, const char *key)
{
    AUTO_CONFIG struct config config = {0};
    AUTO_TEXT struct text lines = {0};

    TRY(config_load(&config, scope ?: CONFIG_SYSTEM | CONFIG_USER));
    vec_each(setting, &config.settings) {
        if (config_find(&config, key ?: setting->key) != setting)
            continue;
        text_add_name(&lines, setting->key);
        text_add_char(&lines, '=');
        text_add_name(&lines, setting->value);
        text_add_char(&lines, '\n');
    }
    return sink_flush(&console_stdout, &lines);
}

static bool is_assignment(const char *word)
{
    return word && strchr(word, '=');
}

static int assign(struct text *contents, const char *assignment)
{
    AUTO_FREE char *key = TRY_MEMORY(mem_strndup(assignment, strcspn(assignment, "=")));
    AUTO_TEXT struct text before = *contents;

    *contents = (struct text){0};
    TRY(config_change(text_string(&before), key, strchr(assignment, '=') + 1, contents));
    if (!config_has_effect(key))
        notify(&console_notifier, "%s has no effect on perk; perf may read it", key);
    return text_status(&before);
}

/* Makes all the assignments that `words` starts with, or none. */
static int set(unsigned scope, char **words)
{
    AUTO_FREE char *path = NULL;
    AUTO_TEXT struct text contents = {0};
    CLEANUP(staged_file_release) struct staged_file file = {0};

    TRY(config_path(scope ?: CONFIG_USER, &path));
    TRY(config_read(path, &contents));
    for (; is_assignment(*words); words++)
        TRY(assign(&contents, *words));
    TRY(staged_file_open(&file, path, 0666));
    TRY(file_write_all(file.fd, contents.bytes, contents.size, path));
    TRY(staged_file_sync(&file));
    return staged_file_commit(&file);
}

static int run_config(const struct invocation *invocation)
{
    const struct config_flags *flags = invocation->options;

    if (!invocation->words[0])
        return show(flags->scope, NULL);
    if (flags->lists)
        return failure(EINVAL, "--list takes no names; drop it to show or set some");
    for (char **word = invocation->words; *word; word++) {
        if (!is_assignment(*word))
            TRY(show(flags->scope, *word));
        else if (word == invocation->words || !is_assignment(word[-1]))
            TRY(set(flags->scope, word));
    }
    return 0;
}

const struct command config_command = {
    .name = "config",
    .summary = "Show or change the settings in ~/.perfconfig",
    .usage = "[FLAGS] [SECTION.NAME[=VALUE]]...",
    .syntax = {.groups = (const struct flag_group[]){{config_flags, 0}, {0}}},
    .takes_words = true,
    .options_size = sizeof(struct config_flags),
    .run = run_config,
};

#include "cli/config.h"

#include "cli/command.h"
#include "cli/recording.h"

#include <stdio.h>
#include <sys/stat.h>

#define MAX_FILE_SIZE (1 << 20)

#define PAGER_SECTION "pager."
#define PAGED_COMMANDS "annotate buildid-list diff evlist list report script"
#define OTHER_KEYS \
    "buildid.dir call-graph.dump-size call-graph.record-mode record.call-graph top.call-graph"

static const struct default_flag {
    const char *key;
    const char *commands;
    const char *flag;
    const char *value; /* for which the flag stands; NULL if any value becomes the flag's */
} default_flags[] = {
    {"annotate.demangle", "annotate", "--no-demangle", "false"},
    {"annotate.disassembler_style", "annotate report top", "--disassembler-style"},
    {"annotate.hide_src_code", "annotate report top", "--no-source", "true"},
    {"annotate.show_nr_samples", "annotate", "--show-nr-samples", "true"},
    {"annotate.show_total_period", "annotate", "--show-total-period", "true"},
    {"diff.compute", "diff", "--compute"},
    {"diff.order", "diff", "--order"},
    {"hist.percentage", "diff report top", "--percentage"},
    {"record.build-id", "record", "--no-buildid-cache", "no-cache"},
    {"record.build-id", "record", "--no-buildid", "skip"},
    {"report.children", "report", "--no-children", "false"},
    {"report.group", "report", "--no-group", "false"},
    {"report.percent-limit", "report", "--percent-limit"},
    {"report.sort_order", "report", "--sort"},
    {"call-graph.order", "report", "--call-graph"},
    {"call-graph.print-type", "report", "--call-graph"},
    {"call-graph.sort-key", "report", "--call-graph"},
    {"call-graph.threshold", "report", "--call-graph"}, /* after --percent-limit, which sets it */
    {"stat.big-num", "stat", "--no-big-num", "false"},
    {"stat.no-csv-summary", "stat", "--no-csv-summary", "true"},
    {"top.children", "top", "--no-children", "false"},
    {"trace.no_inherit", "trace", "--no-inherit", "true"},
    {"tui.annotate", "annotate", "--stdio", "false"},
    {"tui.report", "report", "--stdio", "false"},
    {"tui.top", "top", "--stdio", "false"},
};

static bool is_listed(const char *list, const char *word)
{
    for (size_t length; (length = strcspn(list, " ")); list += length + !!list[length])
        if (length == strlen(word) && strncasecmp(list, word, length) == 0)
            return true;
    return false;
}

static bool means(const char *typed, const char *value)
{
    if (strcmp(value, "false") == 0)
        return !*typed || is_listed("false no off 0", typed);
    return is_listed(strcmp(value, "true") == 0 ? "true yes on 1" : value, typed);
}

int config_path(enum config_scope scope, char **path)
{
    const char *only = secure_getenv("PERF_CONFIG");
    const char *home = secure_getenv("HOME");

    if (only || scope == CONFIG_SYSTEM)
        *path = TRY_MEMORY(mem_strdup(only ?: "/etc/perfconfig"));
    else if (home && *home)
        *path = TRY_MEMORY(mem_printf("%s/.perfconfig", home));
    else
        return failure(ENOENT, "HOME is not set; set it, or name a file in PERF_CONFIG");
    return 0;
}

int config_read(const char *path, struct text *contents)
{
    int result = file_read(path, MAX_FILE_SIZE, contents);

    if (result < 0 && result != -ENOENT)
        return result;
    if (contents->size && memchr(contents->bytes, '\0', contents->size))
        return failure(EILSEQ, "%s is not plain text; save it as UTF-8", path);
    text_add_char(contents, '\0');
    TRY(text_status(contents));
    if (!strchr(contents->bytes, '\n')) /* then any lines end with CR alone */
        for (char *end = contents->bytes; (end = strchr(end, '\r'));)
            *end = '\n';
    return 0;
}

static int load_file(struct config *config, enum config_scope scope)
{
    AUTO_FREE char *path = NULL;
    AUTO_TEXT struct text contents = {0};
    struct stat status;

    int result = config_path(scope, &path);
    if (result < 0 || stat(path, &status) < 0)
        return result == -ENOMEM ? result : 0;
    /* Under sudo, HOME may still be that of a user who is not to choose where root writes. */
    if (status.st_uid != 0 && status.st_uid != geteuid()) {
        notify(&console_notifier, "%s belongs to another user, so it is left out", path);
        return 0;
    }
    TRY(config_read(path, &contents));

    const char *kept_path = TRY_MEMORY(arena_strdup(&config->strings, path));
    return config_parse(config, kept_path, contents.bytes, &console_notifier);
}

int config_load(struct config *config, unsigned scopes)
{
    if (secure_getenv("PERF_CONFIG"))
        return load_file(config, CONFIG_USER);
    if (scopes & CONFIG_SYSTEM && means(getenv("PERF_CONFIG_NOSYSTEM") ?: "", "false"))
        TRY(load_file(config, CONFIG_SYSTEM));
    if (scopes & CONFIG_USER && means(getenv("PERF_CONFIG_NOGLOBAL") ?: "", "false"))
        TRY(load_file(config, CONFIG_USER));
    return 0;
}

static int apply_row(const struct default_flag *row, const char *value,
                     const struct flag_syntax *syntax, void *options)
{
    bool is_switch = row->value && is_listed("true false", row->value);

    if (is_switch && !means(value, "true") && !means(value, "false"))
        return failure(EINVAL, "'%.100s' is neither true nor false", value);
    if (row->value && !means(value, row->value))
        return 0;
    return flags_set_default(syntax, row->flag, row->value ? NULL : value, options);
}

static bool asks_for_separated_columns(const struct flag_syntax *syntax, char **words)
{
    for (const char *attached; *words; words += flags_find_with_next_word(syntax, words) ? 2 : 1) {
        const struct flag *flag =
            **words == '-' ? flags_find_with_value(syntax, *words, &attached) : NULL;

        if (flag && flag->name && strcmp(flag->name, "field-separator") == 0)
            return true;
    }
    return false;
}

int config_apply(const struct config *config, const char *command, const struct flag_syntax *syntax,
                 char **words, void *options)
{
    const struct config_setting *setting = config_find(config, "buildid.dir");

    if (setting && setenv("PERF_BUILDID_DIR", setting->value, false) < 0)
        return out_of_memory();
    if (started_as_perf() && strcmp(command, "diff") == 0)
        TRY(flags_set_default(syntax, "--compute", "delta-abs", options));
    /* A program reads those, and must get the same columns whoever runs it. */
    if (!started_as_perf() && is_listed("diff report", command) &&
        asks_for_separated_columns(syntax, words))
        return 0;

    for (size_t i = 0; i < COUNT_OF(default_flags); i++) {
        setting = config_find(config, default_flags[i].key);
        if (!setting || !is_listed(default_flags[i].commands, command))
            continue;
        int result = apply_row(&default_flags[i], setting->value, syntax, options);
        if (result < 0)
            return failure_context(result, "%s: %s", setting->path, setting->key);
    }
    return 0;
}

int config_choose_stacks(const struct config *config, const char *key,
                         struct record_options *record)
{
    const struct config_setting *size = config_find(config, "call-graph.dump-size");
    const struct config_setting *mode =
        config_find(config, key) ?: config_find(config, "call-graph.record-mode");

    if (!mode)
        return store_call_graph(record, (struct flag_use){"fp"});

    AUTO_FREE char *value = TRY_MEMORY(size && is_listed("dwarf auto", mode->value)
                                           ? mem_printf("%s,%s", mode->value, size->value)
                                           : mem_strdup(mode->value));
    int result = store_call_graph(record, (struct flag_use){value});
    return result < 0 ? failure_context(result, "%s: %s", mode->path, mode->key) : 0;
}

bool config_wants_pager(const struct config *config, const char *command)
{
    char key[64];

    snprintf(key, sizeof(key), PAGER_SECTION "%.*s", (int)strcspn(command, " "), command);
    const struct config_setting *setting = config_find(config, key);
    if (setting)
        return !means(setting->value, "false");
    return is_listed(PAGED_COMMANDS, command) || strcmp(command, "mem report") == 0 ||
           strcmp(command, "c2c report") == 0;
}

bool config_has_effect(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(default_flags); i++)
        if (strcasecmp(default_flags[i].key, key) == 0)
            return true;
    return starts_with(key, PAGER_SECTION) || is_listed(OTHER_KEYS, key);
}

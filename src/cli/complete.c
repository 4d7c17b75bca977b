/* `perk --complete WORD...`, which the scripts in completion/ call at each Tab. */
#include "cli/command.h"
#include "kernel/event_catalog.h"
#include "views/export/export.h"
#include "views/report/columns.h"
#include "views/script/fields.h"

struct completion {
    struct text answer;
    const char *word;  /* the one at the cursor */
    const char *typed; /* the end of it that an offer must start with */
};

static void offer(struct completion *completion, const char *name, const char *meaning)
{
    if (!*name || !starts_with(name, completion->typed))
        return;
    text_add_bytes(&completion->answer, completion->word,
                   (size_t)(completion->typed - completion->word));
    text_printf(&completion->answer, "%s\t%.*s\n", name, (int)strcspn(meaning, "\n"), meaning);
}

static void offer_flag(struct completion *completion, const struct flag *flag)
{
    AUTO_TEXT struct text spelling = {0};

    if (flag->letter)
        offer(completion, (char[]){'-', flag->letter, '\0'}, flag->help);
    if (!flag->name)
        return;

    /* Negations would double the list, so they wait until they are asked for. */
    bool negated = flag->store && flag->takes == VALUE_NONE && !starts_with(flag->name, "no") &&
                   starts_with(completion->typed, "--no");
    text_printf(&spelling, "--%s%s", negated ? "no-" : "", flag->name);
    offer(completion, text_string(&spelling), negated ? "" : flag->help);
}

static void offer_flags(struct completion *completion, const struct flag_syntax *syntax)
{
    for (struct flag_listing each = {0}; flags_list_next(syntax, &each);)
        offer_flag(completion, &each.flag);
    offer_flag(completion, &flag_help);
}

static void offer_subcommands(struct completion *completion, const struct command *command)
{
    text_add(&completion->answer, "words\n");
    subcommands_each(each, command)
        offer(completion, subcommand_word(*each), command_resolve(*each).summary);
    if (completion->typed[0] == '-')
        offer_flag(completion, &flag_help);
}

static void offer_fields(struct completion *completion)
{
    for (size_t i = 0; i < FIELD_COUNT; i++)
        offer(completion, field_table[i].name, field_table[i].help);
}

static void offer_keys(struct completion *completion)
{
    const struct column *column;
    for (size_t i = 0; (column = column_at(i)); i++)
        if (column->help)
            offer(completion, column->name, column->help);
}

static void offer_formats(struct completion *completion)
{
    for (size_t i = 0; export_formats[i]; i++)
        offer(completion, export_formats[i]->name, export_formats[i]->summary);
}

static void offer_events(struct completion *completion)
{
    for (enum event_kind kind = 0; kind <= EVENT_KIND_TRACEPOINT; kind++) {
        AUTO_EVENT_CATALOG struct event_catalog catalog = {0};
        if (event_catalog_load(&catalog, kind) < 0)
            continue;
        for (size_t i = 0; i < catalog.names.list.count; i++)
            offer(completion, catalog.names.list.items[i], "");
    }
}

/* What a flag's value can be, by the name that its row gives it. */
static const struct value_kind {
    const char *name;
    const char *answer;
    void (*offer_items)(struct completion *); /* of a list with commas */
} value_kinds[] = {
    {"FILE", "files"},
    {"PATH", "files"},
    {"DIR", "folders"},
    {"FOLDER", "folders"},
    {"EVENT", "words", offer_events},
    {"EVENTS", "words", offer_events},
    {"FIELDS", "words", offer_fields},
    {"KEYS", "words", offer_keys},
    {"FORMAT", "words", offer_formats},
};

static void complete_value(struct completion *completion, const struct flag *flag,
                           const char *value)
{
    const char *comma = strrchr(value, ',');
    const char *item = comma ? comma + 1 : value;

    completion->typed = item + strspn(item, "+-{");
    for (size_t i = 0; i < COUNT_OF(value_kinds); i++) {
        if (strcmp(flag->value_name, value_kinds[i].name) != 0)
            continue;
        text_printf(&completion->answer, "%s\n", value_kinds[i].answer);
        if (value_kinds[i].offer_items)
            value_kinds[i].offer_items(completion);
    }
}

static void complete_arguments(struct completion *completion, const struct command *command,
                               char **words, char **last)
{
    const struct flag_syntax *syntax = &command->syntax;
    const struct flag *flag;
    const char *attached;
    bool flags_ended = false;

    for (; words < last; words++) {
        if (flags_ended || (*words)[0] != '-') {
            if (syntax->stop_at_first_word)
                break;
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else if ((flag = flags_find_with_next_word(syntax, words)) && ++words == last) {
            complete_value(completion, flag, *last);
            return;
        }
    }

    bool is_flag = words == last && !flags_ended && (*last)[0] == '-';
    if (is_flag && (flag = flags_find_with_value(syntax, *last, &attached)) && attached) {
        complete_value(completion, flag, attached);
    } else if (is_flag || !command->takes_words) {
        text_add(&completion->answer, "words\n");
        offer_flags(completion, syntax);
    } else if (syntax->stop_at_first_word) {
        text_printf(&completion->answer, "program %td\n", last - words + 1);
    } else if (strstr(command->usage, "FILE")) {
        text_add(&completion->answer, "files\n");
    }
}

int complete(char **words, const struct sink *sink)
{
    if (!*words)
        return failure(EINVAL, "--complete needs the words typed so far");

    char **last = words;
    while (last[1])
        last++;
    while (words < last && strcmp(*words, "--no-pager") == 0)
        words++;

    struct completion completion = {.word = *last, .typed = *last};
    const struct command *command = command_find(*words);
    if (words == last || (words + 1 == last && strcmp(*words, "help") == 0)) {
        text_add(&completion.answer, "words\n");
        for (size_t i = 0; commands[i]; i++)
            offer(&completion, commands[i]->name, commands[i]->summary);
    } else if (command) {
        /* The word at the cursor may be unfinished, so it chooses nothing. */
        char *typed = TAKE(*last);
        struct command chosen = command_choose(command, words + 1);

        last -= chosen.name != command->name;
        *last = typed;
        if (chosen.run)
            complete_arguments(&completion, &chosen, words + 1, last);
        else
            offer_subcommands(&completion, &chosen);
    }

    int result = sink_flush(sink, &completion.answer);
    text_release(&completion.answer);
    return result;
}

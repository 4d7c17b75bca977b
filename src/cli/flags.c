#include "cli/flags.h"

#include "base/parse.h"
#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>

struct parser {
    const struct flag_syntax *syntax;
    char **next_word;
    char *options;
    bool sets_defaults;
};

struct match {
    const struct flag *flag;
    const struct flag_group *group;
    bool negated;
};

const char *const flag_value_brackets[][2] = {
    [VALUE_REQUIRED] = {" ", ""},
    [VALUE_ATTACHED] = {"[=", "]"},
    [VALUE_IF_PRESENT] = {" [", "]"},
};

const struct flag flag_help = {'h', "help", .help = "list the flags"};

int store_bool(void *field, struct flag_use use)
{
    *(bool *)field = !use.negated;
    return 0;
}

int store_inverted_bool(void *field, struct flag_use use)
{
    *(bool *)field = use.negated;
    return 0;
}

int store_string(void *field, struct flag_use use)
{
    *(const char **)field = use.value;
    return 0;
}

int store_bits(void *field, struct flag_use use)
{
    uint64_t *bits = field;
    *bits = use.negated ? *bits & ~use.flag->on : *bits | use.flag->on;
    return 0;
}

int store_enum(void *field, struct flag_use use)
{
    *(unsigned *)field = (unsigned)(use.negated ? use.flag->off : use.flag->on);
    return 0;
}

int store_either(void *field, struct flag_use use)
{
    const char *if_true = use.flag->words[0], *if_false = use.flag->words[1];

    *(bool *)field = strcmp(use.value, if_true) == 0;
    if (*(bool *)field || strcmp(use.value, if_false) == 0)
        return 0;
    return failure(EINVAL, "'%s' is neither %s nor %s", use.value, if_true, if_false);
}

int store_unsigned(void *field, struct flag_use use)
{
    return parse_unsigned(use.value, field);
}

/* Steps through the flags of all groups. Start with a zeroed match. */
static bool next_flag(const struct flag_syntax *syntax, struct match *match)
{
    match->group = match->group ?: syntax->groups;
    match->flag = match->flag ? match->flag + 1 : match->group->flags;
    while (match->flag && !match->flag->store)
        match->flag = (++match->group)->flags;
    return match->flag;
}

/* Where `spelling` or, with `as_prefix`, a flag that starts with it is among the unsupported. */
static const char *find_unsupported(const struct flag_syntax *syntax, const char *spelling,
                                    bool as_prefix)
{
    size_t length = strlen(spelling);

    for (const char *word = syntax->unsupported; word && *word; word += strspn(word, " ")) {
        size_t word_length = strcspn(word, " ");
        if ((as_prefix || word_length == length) && strncmp(word, spelling, length) == 0)
            return word;
        word += word_length;
    }
    return NULL;
}

/* By the start of a flag's name. The last that fits counts. */
static const char *const substitutes[][2] = {
    {"", "use perf itself, which shares perk's files, or see --help"},
    {"--all", "it is for CTF; 'perk script --show-task-events' lists the other records"},
    {"--all-cgroups", "use 'perk record --all-cgroups', then 'perk report -s cgroup'"},
    {"--all-cpus", "use 'perk record -a -o - | perk script'"},
    {"--aux-sample", "take snapshots of the trace with -S"},
    {"--bpf-", "leave it out, as the counts are the same without BPF"},
    {"--bpf-prog", "use 'bpftool prog profile'"},
    {"--cache", "keep the definitions that 'perk probe -D' prints"},
    {"--clang-", "use a tracepoint or a probe, with --filter"},
    {"--cycles-hist", "use 'perk report --total-cycles' on each recording"},
    {"--debug", "use 'perk doctor', or -v of 'perk record' and 'perk stat'"},
    {"--debugfs-dir", "set TRACEFS_PATH"},
    {"--debuginfod", "set DEBUGINFOD_URLS"},
    {"--dump-symtab", "'perk probe -F' lists the functions of the kernel, or with -x of a file"},
    {"--exec-path", "'perk script --list-dlfilters' shows the plugins"},
    {"--force-btf", "leave it out, as perk knows the types of arguments by itself"},
    {"--group", "put the events in braces, as in -e '{cycles,instructions}'"},
    {"--gtk", "use --tui, or 'perk flamegraph'"},
    {"--guest", "run perk inside the guest"},
    {"--html-path", "use 'man perk'"},
    {"--iostat", "use -a with the uncore events that 'perk list' shows"},
    {"--kcore", "use 'perk record --kcore'"},
    {"--list-", "'perk --help' lists the commands"},
    {"--lock-owner", "for the locks of programs, -v shows the stacks that ended the waits"},
    {"--namespaces", "use 'perk record --namespaces', then 'perk script --show-namespace-events'"},
    {"--no-idle", "use it with 'perk report' or 'perk flamegraph'"},
    {"--per-cache", "use it while counting, as in 'perk stat -a --per-cache'"},
    {"--per-cluster", "use it while counting, as in 'perk stat -a --per-cluster'"},
    {"--pfm-events", "-e takes libpfm4's names"},
    {"--samples", "'perk script --symbols NAME' lists the samples of a function"},
    {"--setup-filter", "filter while reading, with --dlfilter"},
    {"--show-ref-call-graph", "use --event to show the event that has the stacks"},
    {"--stream", "use 'perk report --branch-history' on each recording"},
    {"--time", "use 'perk record', then 'perk report --time'"},
    {"--to-ctf", "use --to-json, or 'perk export --format perfetto'"},
    {"--tod", "use 'perk export --format jsonl', which has wall_time"},
    {"--vmlinux", "give it to the command that reads the recording"},
};

static int refuse_by_name(const char *spelling, const char *name)
{
    size_t row = COUNT_OF(substitutes) - 1;

    while (!starts_with(name, substitutes[row][0]))
        row--;
    return failure(ENOTSUP, "perf's flag %s is not supported; %s", spelling, substitutes[row][1]);
}

int flags_refuse(const char *spelling)
{
    return refuse_by_name(spelling, spelling);
}

static int refuse(const struct flag_syntax *syntax, const char *spelling)
{
    char positive[SUGGESTION_MAX_LENGTH];
    snprintf(positive, sizeof(positive), "--%s",
             starts_with(spelling, "--no-") ? spelling + 5 : "");
    const char *listed =
        find_unsupported(syntax, spelling, false) ?: find_unsupported(syntax, positive, false);
    if (listed)
        return refuse_by_name(spelling, starts_with(listed + 2, " --") ? listed + 3 : listed);

    struct suggestion suggestion = {.typed = spelling + strspn(spelling, "-")};
    for (struct match each = {0}; spelling[2] && next_flag(syntax, &each);) {
        if (!each.flag->name)
            continue;
        suggestion_offer(&suggestion, each.flag->name);
        if (each.flag->takes == VALUE_NONE && !starts_with(each.flag->name, "no-")) {
            snprintf(positive, sizeof(positive), "no-%s", each.flag->name);
            suggestion_offer(&suggestion, positive);
        }
    }
    const char *hint = suggestion_hint(&suggestion, "--");
    return failure(EINVAL, "unknown flag %s%s", spelling,
                   *hint ? hint : "; --help lists the flags");
}

static bool is_negation_of(const char *typed, const struct flag *flag)
{
    if (flag->takes != VALUE_NONE)
        return false;
    return (starts_with(typed, "no-") && strcmp(typed + 3, flag->name) == 0) ||
           (starts_with(flag->name, "no-") && strcmp(typed, flag->name + 3) == 0);
}

/* As in perf, the start of a name will do if no other flag starts that way. */
static int find_long_flag(const struct flag_syntax *syntax, const char *spelling,
                          struct match *match)
{
    const char *typed = spelling + 2;
    struct match negation = {0};
    struct match abbreviation = {0};
    unsigned abbreviations = 0;

    for (struct match each = {0}; next_flag(syntax, &each);) {
        if (!each.flag->name)
            continue;
        if (strcmp(typed, each.flag->name) == 0) {
            *match = each;
            return 0;
        }
        if (is_negation_of(typed, each.flag))
            negation = (struct match){each.flag, each.group, .negated = true};
        if (starts_with(each.flag->name, typed) && abbreviations++ == 0)
            abbreviation = each;
    }
    if (negation.flag)
        *match = negation;
    else if (abbreviations == 1 && !find_unsupported(syntax, spelling, true))
        *match = abbreviation;
    else
        return refuse(syntax, spelling);
    return 0;
}

static bool takes_next_word(const struct flag *flag, const char *next)
{
    return next &&
           (flag->takes == VALUE_REQUIRED || (flag->takes == VALUE_IF_PRESENT && next[0] != '-'));
}

static int apply(struct parser *parser, const struct match *match, const char *spelling,
                 const char *attached)
{
    const struct flag *flag = match->flag;
    struct flag_use use = {attached, match->negated, flag, parser->sets_defaults};
    const char *following = *parser->next_word;

    if (flag->takes == VALUE_NONE && attached)
        return failure(EINVAL, "%s takes no value", spelling);
    if (flag->takes == VALUE_REQUIRED && !attached && !following)
        return failure(EINVAL, "%s needs a value: %s %s", spelling, spelling, flag->value_name);
    if (!attached && takes_next_word(flag, following))
        use.value = *parser->next_word++;

    int result = flag->store(parser->options + match->group->offset + flag->offset, use);
    return result < 0 ? failure_context(result, "%s", spelling) : 0;
}

static int parse_long_flag(struct parser *parser, const char *word)
{
    const char *equals = strchr(word, '=');
    AUTO_FREE char *spelling =
        TRY_MEMORY(mem_strndup(word, equals ? (size_t)(equals - word) : SIZE_MAX));

    struct match match;
    TRY(find_long_flag(parser->syntax, spelling, &match));
    return apply(parser, &match, spelling, equals ? equals + 1 : NULL);
}

static bool is_long_name(const struct flag_syntax *syntax, const char *name)
{
    for (struct match each = {0}; next_flag(syntax, &each);)
        if (each.flag->name && strcmp(each.flag->name, name) == 0)
            return true;
    return false;
}

static struct match find_letter(const struct flag_syntax *syntax, char letter)
{
    struct match match = {0};

    while (next_flag(syntax, &match) && match.flag->letter != letter)
        continue;
    return match;
}

/* Programs pass "-F 99" as one word, and write "-z=3". In anything but numbers, all counts. */
static const char *attached_value(const char *rest)
{
    const char *number = rest + strspn(rest, " =");

    if (isdigit((unsigned char)*number) && !number[strspn(number, "0123456789,")])
        return number;
    return *rest ? rest : NULL;
}

static int parse_letters(struct parser *parser, const char *word)
{
    if (strlen(word) > 3 && is_long_name(parser->syntax, word + 1))
        return failure(EINVAL, "unknown flag %s; did you mean '-%s'?", word, word);

    for (const char *letter = word + 1; *letter; letter++) {
        const char spelling[] = {'-', *letter, '\0'};
        struct match match = find_letter(parser->syntax, *letter);

        if (!match.flag)
            return refuse(parser->syntax, spelling);
        if (match.flag->takes != VALUE_NONE)
            return apply(parser, &match, spelling, attached_value(letter + 1));
        TRY(apply(parser, &match, spelling, NULL));
    }
    return 0;
}

int flags_parse(const struct flag_syntax *syntax, char **words, void *options)
{
    struct parser parser = {.syntax = syntax, .next_word = words, .options = options};
    bool flags_ended = false;

    for (char *word; (word = *parser.next_word++);) {
        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            *words++ = word;
            flags_ended |= syntax->stop_at_first_word;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            return FLAGS_HELP_WANTED;
        } else {
            TRY(word[1] == '-' ? parse_long_flag(&parser, word) : parse_letters(&parser, word));
        }
    }
    *words = NULL;
    return 0;
}

int flags_set_default(const struct flag_syntax *syntax, const char *spelling, const char *value,
                      void *options)
{
    struct parser parser = {syntax, (char *[]){NULL}, options, .sets_defaults = true};
    struct match match;

    TRY(find_long_flag(syntax, spelling, &match));
    return apply(&parser, &match, spelling, value);
}

const struct flag *flags_find_with_value(const struct flag_syntax *syntax, const char *word,
                                         const char **attached)
{
    struct match match = {0};

    *attached = NULL;
    if (starts_with(word, "--")) {
        size_t length = strcspn(word, "=");
        AUTO_FREE char *spelling = mem_strndup(word, length);
        if (!spelling || find_long_flag(syntax, spelling, &match) < 0)
            return NULL;
        *attached = word[length] ? word + length + 1 : NULL;
        return match.flag && match.flag->takes != VALUE_NONE ? match.flag : NULL;
    }
    for (const char *letter = word + 1; *letter; letter++) {
        match = find_letter(syntax, *letter);
        if (match.flag && match.flag->takes != VALUE_NONE) {
            *attached = letter[1] ? letter + 1 : NULL;
            return match.flag;
        }
    }
    return NULL;
}

const struct flag *flags_find_with_next_word(const struct flag_syntax *syntax, char **word)
{
    const char *attached;
    const struct flag *flag = flags_find_with_value(syntax, *word, &attached);

    return flag && !attached && takes_next_word(flag, word[1]) ? flag : NULL;
}

char **flags_first_word(const struct flag_syntax *syntax, char **words)
{
    while (*words && (*words)[0] == '-' && (*words)[1] && strcmp(*words, "--") != 0)
        words += flags_find_with_next_word(syntax, words) ? 2 : 1;
    return words;
}

static void describe_flag(const struct flag *flag, struct text *help)
{
    enum {
        HELP_COLUMN = 30
    };
    size_t start = help->size;

    if (flag->letter)
        text_printf(help, "  -%c%s", flag->letter, flag->name ? ", " : "");
    else
        text_add(help, "      ");
    if (flag->name)
        text_printf(help, "--%s", flag->name);
    if (flag->takes != VALUE_NONE)
        text_printf(help, "%s%s%s", flag_value_brackets[flag->takes][0], flag->value_name,
                    flag_value_brackets[flag->takes][1]);

    size_t width = help->size - start;
    if (width + 2 > HELP_COLUMN) {
        text_add_char(help, '\n');
        width = 0;
    }
    for (const char *line = flag->help; *line; width = 0) {
        int length = (int)strcspn(line, "\n");
        text_printf(help, "%*s%.*s\n", (int)(HELP_COLUMN - width), "", length, line);
        line += length + (line[length] == '\n');
    }
}

bool flags_list_next(const struct flag_syntax *syntax, struct flag_listing *listing)
{
    struct flag *listed = &listing->flag;
    struct match own = {0};

    for (size_t i = 0; i <= listing->passed; i++) {
        if (!syntax->groups || !next_flag(syntax, &own))
            return false;
    }
    listing->passed++;
    *listed = *own.flag;
    for (struct match each = {0}; next_flag(syntax, &each) && each.flag != own.flag;) {
        if (each.flag->letter == listed->letter)
            listed->letter = 0;
        if (each.flag->name && listed->name && strcmp(each.flag->name, listed->name) == 0)
            listed->name = NULL;
    }
    return listed->letter || listed->name || flags_list_next(syntax, listing);
}

void flags_describe(const struct flag_syntax *syntax, struct text *help)
{
    for (struct flag_listing each = {0}; flags_list_next(syntax, &each);)
        describe_flag(&each.flag, help);
}

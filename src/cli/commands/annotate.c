#include "views/annotate/annotate.h"

#include "cli/browser/browse.h"
#include "cli/command.h"
#include "cli/flags/entry.h"
#include "cli/input.h"

struct annotate_command_options {
    struct session_options input;
    struct annotate_text_options text;
    enum output_choice output;
    bool dumps;
    bool by_type;
};

static int store_data_type(void *field, struct flag_use use)
{
    struct annotate_command_options *options = field;

    options->by_type = !use.negated;
    options->text.type_name = use.value;
    return 0;
}

#define AT(member) offsetof(struct annotate_command_options, member)

static const struct flag annotate_flags[] = {
    {'s', "symbol", VALUE_REQUIRED, "NAME", store_string, AT(text.symbol),
     "the function to show (default: all that have samples)"},
    {'l', "print-line", VALUE_NONE, NULL, store_bool, AT(text.shows_lines),
     "first sum by source line, and name each hot instruction's line"},
    {'P', "full-paths", VALUE_NONE, NULL, store_bool, AT(text.full_paths),
     "show files with their folders"},
    {'n', "show-nr-samples", VALUE_NONE, NULL, store_bool, AT(text.shows_samples),
     "show numbers of samples, not shares"},
    {0, "show-total-period", VALUE_NONE, NULL, store_bool, AT(text.shows_period),
     "show the event's count, not shares"},
    {0, "percent-limit", VALUE_REQUIRED, "PERCENT", store_percentage, AT(text.percent_limit),
     "hide functions below this"},
    {0, "group", VALUE_NONE, NULL, store_enum, AT(text.grouping),
     "show events side by side; --no-group parts a group", .on = GROUP_ALL, .off = GROUP_NONE},
    {0, "skip-missing", VALUE_NONE, NULL, store_bool, AT(text.skips_missing),
     "say nothing of functions whose code cannot be had"},
    {0, "skip-empty", VALUE_NONE, NULL, store_bool, AT(text.skips_empty),
     "leave out the events of a group that have no samples"},
    {0, "stdio2", VALUE_NONE, NULL, store_bool, AT(text.is_like_browser),
     "print text that is laid out like the browser, with jumps and their targets"},
    {0, "data-type", VALUE_ATTACHED, "NAME", store_data_type, 0,
     "show the members of the types that were touched, or of this one"},
    {0, "code-with-type", VALUE_NONE, NULL, store_bool, AT(text.model.shows_types),
     "name the type and member that each instruction touches"},
    COLOUR_FLAG(AT(text.has_colours)),
    {'D', "dump-raw-trace", VALUE_NONE, NULL, store_bool, AT(dumps),
     "print every record in place of that"},
    MODULES_FLAG,
    {0},
};

static const char *flag_that_needs_text(const struct annotate_text_options *text)
{
    return flags_first_given((const struct given_flag[]){
        {text->shows_lines, "--print-line"},
        {text->full_paths, "--full-paths"},
        {text->skips_missing, "--skip-missing"},
        {text->skips_empty, "--skip-empty"},
        {text->is_like_browser, "--stdio2"},
        {text->has_colours, "--stdio-color"},
        {0},
    });
}

static int refuse_flags_for_code(const struct annotate_text_options *text)
{
    const char *given = flags_first_given((const struct given_flag[]){
                            {text->shows_lines, "--print-line"},
                            {text->is_like_browser, "--stdio2"},
                            {text->model.shows_types, "--code-with-type"},
                            {0},
                        })
                            ?: annotation_flag_given(text);

    return given ? failure(EINVAL, "%s is for code, so it cannot be used with --data-type", given)
                 : 0;
}

static int show(struct annotate_command_options *options)
{
    AUTO(session) struct session *session = NULL;
    int browses = browse_is_wanted(
        options->output, options->by_type ? "--data-type" : flag_that_needs_text(&options->text));

    TRY(browses);
    if (options->dumps)
        return input_dump(&options->input);
    TRY(annotation_flags_check(&options->text, true));
    if (options->by_type)
        TRY(refuse_flags_for_code(&options->text));
    options->input.defers_damage = true;
    TRY(input_open(&options->input, &session));

    int result = browses            ? browse_annotation(session, &options->text)
                 : options->by_type ? annotate_write_types(session, &options->text, &console_stdout)
                                    : annotate_write(session, &options->text, &console_stdout);
    return session_check_damage(session) ?: result;
}

static int run_annotate(const struct invocation *invocation)
{
    struct annotate_command_options *options = invocation->options;
    struct annotate_text_options *text = &options->text;
    char **words = invocation->words;

    if (words[0] && (words[1] || text->symbol))
        return failure(EINVAL, "name one function at most; -S A,B chooses several");
    if (text->shows_samples && text->shows_period)
        return failure(EINVAL, "-n and --show-total-period cannot be used together");
    text->symbol = words[0] ?: text->symbol;

    int result = show(options);
    return result == -ENOENT && words[0] ? input_explain_word(result, words[0]) : result;
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "Show the instructions and source lines that samples fell on",
    .usage = "[FLAGS] [FUNCTION]",
    .syntax =
        {
            .groups = (const struct flag_group[]){{input_flags, AT(input)},
                                                  {session_flags, AT(input)},
                                                  {hybrid_flags, AT(input)},
                                                  {output_choice_flags, AT(output)},
                                                  {annotate_flags, 0},
                                                  {annotation_flags, AT(text)},
                                                  {report_selection_flags, AT(input)},
                                                  {event_selection_flags, AT(input)},
                                                  {plugin_flags, AT(input)},
                                                  {naming_flags, 0},
                                                  {0}},
            .unsupported = "--gtk --type-stat --insn-stat",
        },
    .takes_words = true,
    .options_size = sizeof(struct annotate_command_options),
    .run = run_annotate,
};

#include "views/flamegraph/flamegraph.h"

#include "base/suggest.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/plugins.h"
#include "cli/recording.h"
#include "cli/selection_flags.h"
#include "format/synthetic.h"
#include "views/advice.h"
#include "views/quality.h"

#include <strings.h>

/* Against `record`: a quarter as many samples, since each copies the stack. */
enum {
    DEFAULT_FREQUENCY = 999
};

struct options {
    const char *output;
    const char *title;
    struct session_options input;
    struct record_options recording; /* without a command, its `events` picks the one to draw */
};

static const struct options defaults = {
    .output = "flamegraph.html",
    .input.inlines = INLINE_ALWAYS,
    .recording = {.call_graph = CALL_GRAPH_AUTO},
};

static const struct flag flamegraph_flags[] = {
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, offsetof(struct options, output),
     "write FILE.html, a page, or FILE.svg, a picture (flamegraph.html)"},
    {0, "title", VALUE_REQUIRED, "TEXT", store_string, offsetof(struct options, title),
     "the heading (the command, or the name of the recording)"},
    {0},
};

static const struct format {
    const char *extension;
    int (*write)(const struct profile *, const struct flamegraph_options *, const struct sink *);
    bool holds_one_event;
} formats[] = {
    {".html", flamegraph_write_html, false},
    {".htm", flamegraph_write_html, false},
    {".svg", flamegraph_write_svg, true},
};

struct drawing {
    const struct format *format;
    struct staged_file file;
    struct text title;
    const char *event_name; /* NULL for the first with samples */
};

static void drawing_release(struct drawing *drawing)
{
    staged_file_release(&drawing->file);
    text_release(&drawing->title);
}

/* Finds out before any work whether the output can be written. */
static int check_output(struct drawing *drawing, const char *path)
{
    const char *extension = strrchr(path, '.');

    for (size_t i = 0; extension && i < COUNT_OF(formats); i++)
        if (strcasecmp(extension, formats[i].extension) == 0)
            drawing->format = &formats[i];
    if (!drawing->format)
        return failure(EINVAL, "cannot tell what to write to '%s'; end its name in .html or .svg",
                       path);

    TRY(staged_file_open(&drawing->file, path, 0666));
    /* It is opened again later, so that an interruption before then leaves nothing behind. */
    if (drawing->file.temporary_path)
        staged_file_release(&drawing->file);
    return 0;
}

/* "cycles" also names cycles:u and cycles/period=1000/, unless an event has just that name. */
static int find_event(const struct header *header, const char *name, const struct event **found)
{
    struct suggestion suggestion = {.typed = name};
    AUTO_TEXT struct text known = {0};

    *found = NULL;
    vec_each(event, &header->events) {
        const char *candidate = (*event)->name;
        if (strcmp(candidate, name) == 0) {
            *found = *event;
            break;
        }
        if (!*found && starts_with(candidate, name) && strchr(":/", candidate[strlen(name)]))
            *found = *event;
        suggestion_offer(&suggestion, candidate);
        text_printf(&known, "%s%s", known.size ? ", " : "", candidate);
    }
    if (!*found)
        return failure(ENOENT, "the recording has no event '%s', only %s%s", name,
                       text_string(&known), suggestion_hint(&suggestion, ""));
    return 0;
}

/* The first event of the header that has samples worth drawing, or NULL. */
static const struct event *first_sampled(const struct profile *profile)
{
    const struct event *first = NULL;

    vec_each(row, &profile->rows)
        if (!event_is_bookkeeping(row->event) && (!first || row->event->index < first->index))
            first = row->event;
    return first;
}

static bool has_samples(const struct profile *profile, const struct event *event)
{
    vec_each(row, &profile->rows)
        if (row->event == event)
            return true;
    return false;
}

static bool has_other_samples(const struct profile *profile,
                              const struct flamegraph_options *options)
{
    vec_each(row, &profile->rows)
        if (row->event != options->event && row->event != options->blocked &&
            !event_is_bookkeeping(row->event))
            return true;
    return false;
}

static int draw(struct drawing *drawing, struct session *session, const char *path)
{
    const struct header *header = session_header(session);
    AUTO(profile) struct profile *profile = NULL;
    struct flamegraph_options options = {
        .title = text_string(&drawing->title),
        .offers_other_events = !drawing->event_name,
    };

    TRY(text_status(&drawing->title));
    TRY(profile_collect(session, &(struct profile_options){.stacks = true}, &profile));
    if (drawing->event_name)
        TRY(find_event(header, drawing->event_name, &options.event));
    else
        options.event = first_sampled(profile);

    if (!has_samples(profile, options.event)) {
        if (drawing->event_name)
            return failure(ENODATA,
                           "the recording has no samples of %s, so there is nothing to draw",
                           options.event->name);
        if (session_has_filters(session))
            notify(&console_notifier, "no sample matches the selection, so the graph is empty");
        else
            notify(&console_notifier, "the recording has no samples, so the graph is empty; %s",
                   advice_for_more_samples(header));
        options.event = header->events.items[0];
    }
    if (!drawing->event_name)
        options.blocked = flamegraph_find_blocked_time(profile, options.event);
    if (drawing->format->holds_one_event && !drawing->event_name &&
        has_other_samples(profile, &options))
        notify(&console_notifier, "drawing only %s; --event picks another, and a page holds all",
               options.event->name);

    if (!drawing->file.path)
        TRY(staged_file_open(&drawing->file, path, 0666));
    struct sink sink = staged_file_sink(&drawing->file);
    notify_progress(&console_notifier, "drawing", 0, 0);
    TRY(drawing->format->write(profile, &options, &sink));
    TRY(staged_file_commit(&drawing->file));
    notify_progress(&console_notifier, NULL, 0, 0);
    notify(&console_notifier, "wrote %s", path);
    return quality_note(profile);
}

static bool says_how_to_record(const struct record_options *recording)
{
    return recording->frequency || recording->period || recording->strict_frequency ||
           recording->call_graph != defaults.recording.call_graph || recording->stack_copy_size ||
           recording->off_cpu || recording->ring_size;
}

static int draw_file(struct drawing *drawing, const struct options *options)
{
    AUTO(session) struct session *session = NULL;

    if (says_how_to_record(&options->recording))
        return failure(EINVAL, "flags that say how to record need a command; add it after '--'");
    if (options->recording.events.count > 1)
        return failure(EINVAL, "--event picks one event; without it, a page holds them all");
    if (options->recording.events.count)
        drawing->event_name = options->recording.events.items[0];

    TRY(input_open(&options->input, &session));
    const char *input = session_options(session)->input;
    if (!options->title)
        text_add(&drawing->title, strcmp(input, "-") ? basename(input) : "standard input");
    return draw(drawing, session, options->output);
}

/* A folder that only its owner can enter, for one recording. */
struct scratch {
    char *folder;
    char *recording;
};

static void scratch_remove(struct scratch *scratch)
{
    if (scratch->recording)
        unlink(scratch->recording);
    if (scratch->folder)
        rmdir(scratch->folder);
    free(scratch->recording);
    free(scratch->folder);
}

static int scratch_make(struct scratch *scratch)
{
    const char *setting = getenv("TMPDIR");
    const char *parent = setting && *setting ? setting : "/tmp";
    AUTO_FREE char *folder = mem_printf("%s/perk-XXXXXX", parent);

    if (!folder)
        return -ENOMEM;
    if (!mkdtemp(folder))
        return failure_errno("cannot make a folder for the recording in %s (TMPDIR)", parent);
    scratch->folder = TAKE(folder);
    scratch->recording = mem_printf("%s/perf.data", scratch->folder);
    return scratch->recording ? 0 : -ENOMEM;
}

/* The recording has no name left by the time this returns; the session holds it open. */
static int record(const struct invocation *invocation, struct record_result *result,
                  struct session **session)
{
    const struct options *options = invocation->options;
    struct record_options recording = options->recording;
    struct session_options input = options->input;
    CLEANUP(scratch_remove) struct scratch scratch = {0};

    TRY(scratch_make(&scratch));
    input.input = recording.output = scratch.recording;
    recording.command_line = invocation->command_line;
    if (!recording.frequency && !recording.period)
        recording.frequency = DEFAULT_FREQUENCY;
    /* The command shares the terminal, so a line that redraws itself would spoil its output. */
    if (isatty(STDERR_FILENO))
        notify(&console_notifier, "recording %s; Ctrl-C stops it and draws the graph",
               invocation->words[0]);
    TRY(recording_run(&recording, invocation->words, result));
    return input_open(&input, session);
}

static int draw_command(struct drawing *drawing, const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    AUTO(session) struct session *session = NULL;
    struct record_result result = {0};

    if (options->input.input)
        return failure(EINVAL, "give a recording with -i or a command to record, not both");
    for (char **word = invocation->words; *word && !options->title; word++)
        text_printf(&drawing->title, word == invocation->words ? "%s" : " %s", *word);

    int outcome = record(invocation, &result, &session);
    if (outcome == 0)
        outcome = draw(drawing, session, options->output);
    else if (!result.file_size)
        outcome = input_explain_word(outcome, invocation->words[0]);
    return recording_exit_status(outcome, &result);
}

static int run_flamegraph(const struct invocation *invocation)
{
    const struct options *options = invocation->options;
    CLEANUP(drawing_release) struct drawing drawing = {0};

    TRY(check_output(&drawing, options->output));
    if (options->title)
        text_add(&drawing.title, options->title);
    return invocation->words[0] ? draw_command(&drawing, invocation) : draw_file(&drawing, options);
}

static void release_options(void *options)
{
    recording_options_release(&((struct options *)options)->recording);
}

static void add_help(struct text *help)
{
    text_add(help, "\nA command is recorded with --call-graph auto -F 999 unless flags say "
                   "otherwise.\nWithout one, --event picks the event to draw.\n");
}

static const struct flag_group flag_groups[] = {
    {flamegraph_flags, 0},
    {sampling_flags, offsetof(struct options, recording)},
    {stack_flags, offsetof(struct options, recording)},
    {input_flags, offsetof(struct options, input)},
    {session_flags, offsetof(struct options, input)},
    {selection_flags, offsetof(struct options, input)},
    {plugin_flags, offsetof(struct options, input)},
    {0},
};

const struct command flamegraph_command = {
    .name = "flamegraph",
    .summary = "Draw a flame graph of a recording or a command",
    .usage = "[FLAGS] [-o OUT.html | -o OUT.svg] [-i FILE | -- COMMAND [ARGS]]",
    .syntax = {.groups = flag_groups, .stop_at_first_word = true},
    .takes_words = true,
    .options_size = sizeof(struct options),
    .defaults = &defaults,
    .release = release_options,
    .add_help = add_help,
    .run = run_flamegraph,
};

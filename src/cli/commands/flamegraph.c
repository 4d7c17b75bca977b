#include "views/flamegraph/flamegraph.h"

#include "cli/command.h"
#include "cli/console.h"
#include "cli/flags/selection.h"
#include "cli/input.h"
#include "cli/plugins.h"
#include "cli/recording.h"
#include "profile/quality.h"
#include "views/advice.h"
#include "views/omissions.h"

#include <strings.h>

/* Against `record`: a quarter as many samples, since each copies the stack. */
enum {
    DEFAULT_FREQUENCY = 999
};

struct flamegraph_flags {
    const char *output;
    const char *format;
    const char *title;
    struct input_list inputs;
    struct input_list old;           /* only its paths */
    struct record_options recording; /* without a command, its `events` picks the one to draw */
};

static const struct flamegraph_flags defaults = {
    .output = "flamegraph.html",
    .inputs.options.inlines = INLINE_ALWAYS,
    .recording = {.call_graph = CALL_GRAPH_AUTO},
};

static const struct flag flamegraph_flags[] = {
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, offsetof(struct flamegraph_flags, output),
     "write FILE.html, a page, or FILE.svg, a picture (flamegraph.html)"},
    {0, "format", VALUE_REQUIRED, "html|svg", store_string,
     offsetof(struct flamegraph_flags, format),
     "what to write, where the name does not say, as with -o - (html)"},
    {0, "title", VALUE_REQUIRED, "TEXT", store_string, offsetof(struct flamegraph_flags, title),
     "the heading (the program, or the name of the recording)"},
    {0, "diff", VALUE_REQUIRED, "FILE", store_listed_input, offsetof(struct flamegraph_flags, old),
     "draw what changed since this older recording; repeat it to merge several"},
    {0},
};

static const struct format {
    const char *extension;
    int (*write)(const struct flame_source *, const struct flamegraph_options *,
                 const struct sink *);
    bool is_picture; /* of one event, with no choice of threads or time */
} formats[] = {
    {"html", flamegraph_write_html, false},
    {"htm", flamegraph_write_html, false},
    {"svg", flamegraph_write_svg, true},
};

struct flame_drawing {
    const struct format *format;
    struct staged_file file;
    struct text title;
    const char *event_name;   /* NULL for the first with samples */
    struct input_list inputs; /* the old recordings of a diff come first */
    size_t old_count;
    bool lacks_samples;
    struct flame_source *source;
    struct text notes; /* on the quality of the recordings, each with its NUL; they are said last */
    const char *advice; /* for a graph without samples; NULL if a selection left none */
};

static void drawing_release(struct flame_drawing *drawing)
{
    text_release(&drawing->notes);
    staged_file_release(&drawing->file);
    text_release(&drawing->title);
    input_list_release(&drawing->inputs);
    if (drawing->source)
        flame_source_free(drawing->source);
}

static const struct format *find_format(const char *extension)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(extension, formats[i].extension) == 0)
            return &formats[i];
    return NULL;
}

static int choose_format(struct flame_drawing *drawing, const struct flamegraph_flags *options)
{
    const char *dot = strrchr(options->output, '.');

    if (options->format && !(drawing->format = find_format(options->format)))
        return failure(EINVAL, "--format takes html or svg, not '%s'", options->format);
    if (!drawing->format && dot)
        drawing->format = find_format(dot + 1);
    if (!drawing->format && !drawing->file.temporary_path)
        drawing->format = formats;
    if (!drawing->format)
        return failure(EINVAL, "cannot tell what to write to '%s'; end its name in .html or .svg",
                       options->output);
    return 0;
}

/* Finds out before any work whether the output can be written. */
static int check_output(struct flame_drawing *drawing, const struct flamegraph_flags *options)
{
    TRY(staged_file_open(&drawing->file, options->output, 0666));
    TRY(choose_format(drawing, options));
    /* It is opened again later, so that an interruption before then leaves nothing behind. */
    if (drawing->file.temporary_path)
        staged_file_release(&drawing->file);
    return 0;
}

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static void keep_note(void *context, const char *message)
{
    struct flame_drawing *drawing = context;

    if (drawing->old_count || drawing->inputs.paths.count > 1)
        text_printf(&drawing->notes, "%s: ", vec_last(&drawing->source->recordings)->name);
    text_add_bytes(&drawing->notes, message, strlen(message) + 1);
}

static int add_session(struct flame_drawing *drawing, struct session *session, const char *name)
{
    AUTO(profile) struct profile *profile = NULL;
    bool is_old = drawing->source->recordings.count < drawing->old_count;

    session_part_cores_for(session, drawing->event_name);
    TRY(flame_source_collect(drawing->source, session, &profile));
    if (!session_has_filters(session))
        drawing->advice = advice_when_empty(session);
    drawing->lacks_samples |= omissions_find(session) & ~OMITS_OVERWRITTEN_SAMPLES;
    TRY(flame_source_add(drawing->source, profile, name, is_old));
    return quality_note_to(profile, &(struct notifier){keep_note, .context = drawing});
}

/* Each session is freed before the next one opens. */
static int add_listed_files(struct flame_drawing *drawing)
{
    for (size_t i = 0; i < drawing->inputs.paths.count; i++) {
        AUTO(session) struct session *session = NULL;

        TRY(input_list_open(&drawing->inputs, i, &session));
        TRY(add_session(drawing, session, name_of(drawing->inputs.paths.items[i])));
    }
    return 0;
}

static int refuse_unshared_events(const struct flame_source *source,
                                  const struct summed_event *event)
{
    size_t lacking = 0;

    while (flame_source_sampling(source, lacking, event).is_recorded)
        lacking++;
    return failure(
        ENODATA,
        "%s did not record %s, so there is nothing to compare; record both with the same -e",
        source->recordings.items[lacking].name, event->name);
}

static int pick_event(const struct flame_drawing *drawing, const struct summed_event **event)
{
    const struct flame_source *source = drawing->source;

    if (drawing->event_name)
        TRY(stack_sums_find_event(source->sums, drawing->event_name, event));
    else
        *event = flame_source_first_event(source) ?: stack_sums_first_event(source->sums);
    if (*event && !(*event)->samples)
        return failure(ENODATA, "the recording has no samples of %s, so there is nothing to draw",
                       (*event)->name);
    if (*event)
        return flame_source_can_draw(source, *event) ? 0 : refuse_unshared_events(source, *event);

    if (drawing->advice)
        notify(&console_notifier, "the recording has no samples, so the graph is empty; %s",
               drawing->advice);
    else
        notify(&console_notifier, "no sample matches the selection, so the graph is empty");
    *event = source->sums->events.items;
    return 0;
}

static void note_what_is_left_out(const struct flame_drawing *drawing,
                                  const struct flamegraph_options *options)
{
    const struct flame_source *source = drawing->source;

    for (size_t i = 0; options->event->samples && i < source->recordings.count; i++)
        if (!flame_source_sampling(source, i, options->event).samples)
            notify(&console_notifier, "%s has no samples of %s", source->recordings.items[i].name,
                   options->event->name);
    if (!drawing->format->is_picture || drawing->event_name)
        return;
    vec_each(event, &source->sums->events) {
        if (event != options->event && event != options->blocked && !event->is_bookkeeping &&
            flame_source_can_draw(source, event)) {
            notify(&console_notifier,
                   "drawing only %s; --event picks another, and a page holds all",
                   options->event->name);
            return;
        }
    }
}

static int draw(struct flame_drawing *drawing, const char *path)
{
    /* Those who are sent the graph see no notes. */
    text_add(&drawing->title, drawing->lacks_samples ? " (samples are missing)" : "");

    struct flamegraph_options options = {
        .title = text_string(&drawing->title),
        .offers_other_events = !drawing->event_name,
    };

    TRY(text_status(&drawing->title));
    TRY(text_status(&drawing->notes));
    TRY(flame_source_finish(drawing->source));
    TRY(pick_event(drawing, &options.event));
    if (!drawing->event_name)
        options.blocked = flamegraph_find_blocked_time(drawing->source, options.event);
    note_what_is_left_out(drawing, &options);

    if (!drawing->file.path)
        TRY(staged_file_open(&drawing->file, path, 0666));
    struct sink sink = staged_file_sink(&drawing->file);
    notify_progress(&console_notifier, "drawing", 0, 0);
    TRY(drawing->format->write(drawing->source, &options, &sink));
    TRY(staged_file_commit(&drawing->file));
    notify_progress(&console_notifier, NULL, 0, 0);
    notify(&console_notifier, "wrote %s", strcmp(path, "-") == 0 ? "standard output" : path);
    for (size_t at = 0; at < drawing->notes.size; at += strlen(drawing->notes.bytes + at) + 1)
        notify(&console_notifier, "%s", drawing->notes.bytes + at);
    return 0;
}

static bool says_how_to_record(const struct record_options *recording)
{
    return recording->frequency || recording->period || recording->strict_frequency ||
           recording->call_graph != defaults.recording.call_graph || recording->stack_copy_size ||
           recording->off_cpu || recording->ring_size;
}

static int list_inputs(struct flame_drawing *drawing, const struct input_list *list)
{
    vec_each(path, &list->paths)
        TRY(store_listed_input(&drawing->inputs, (struct flag_use){.value = *path}));
    return 0;
}

static int draw_files(struct flame_drawing *drawing, const struct flamegraph_flags *options)
{
    if (says_how_to_record(&options->recording))
        return failure(EINVAL, "flags that say how to record need a command; add it after '--'");
    if (options->recording.events.count > 1)
        return failure(EINVAL, "--event picks one event; without it, a page holds them all");
    if (options->recording.events.count)
        drawing->event_name = options->recording.events.items[0];

    TRY(input_list_disguise_events(&drawing->inputs, &drawing->event_name));
    TRY(list_inputs(drawing, &options->inputs));
    if (!options->inputs.paths.count)
        TRY(store_listed_input(&drawing->inputs, (struct flag_use){.value = input_default()}));
    TRY(input_list_check_output(&drawing->inputs, options->output));
    TRY(add_listed_files(drawing));
    return draw(drawing, options->output);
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

/* The session that reads the recording says that again. */
static void note_unless_partial(void *context, const char *message)
{
    if (!starts_with(message, "the recording is partial"))
        console_notifier.note(context, message);
}

/* The recording has no name left by the time this returns; the session holds it open. */
static int record(const struct invocation *invocation, const struct input_list *inputs,
                  struct record_result *result, struct session **session)
{
    const struct flamegraph_flags *options = invocation->options;
    struct record_options recording = options->recording;
    const struct notifier notifier = {.note = note_unless_partial,
                                      .progress = console_notifier.progress};
    CLEANUP(scratch_remove) struct scratch scratch = {0};

    TRY(scratch_make(&scratch));
    recording.output = scratch.recording;
    recording.notifier = &notifier;
    recording.command_line = invocation->command_line;
    recording.may_lower_frequency = !recording.frequency && !recording.period;
    if (recording.may_lower_frequency)
        recording.frequency = DEFAULT_FREQUENCY;
    /* The command shares the terminal, so a line that redraws itself would spoil its output. */
    if (isatty(STDERR_FILENO))
        notify(&console_notifier, "recording %s; Ctrl-C stops it and draws the graph",
               invocation->words[0]);
    TRY(recording_run(&recording, invocation->words, result));
    return input_list_open_path(inputs, scratch.recording, session);
}

static int draw_command(struct flame_drawing *drawing, const struct invocation *invocation)
{
    const struct flamegraph_flags *options = invocation->options;
    AUTO(session) struct session *session = NULL;
    struct record_result result = {0};

    if (options->inputs.paths.count)
        return failure(EINVAL, "give a recording with -i or a command to record, not both");
    TRY(input_list_disguise_events(&drawing->inputs, &drawing->event_name));
    TRY(add_listed_files(drawing));

    int outcome = record(invocation, &drawing->inputs, &result, &session);
    if (outcome < 0 && !result.file_size)
        outcome = input_explain_word(outcome, invocation->words[0]);
    if (outcome == 0)
        outcome = add_session(drawing, session, invocation->words[0]);
    if (outcome == 0)
        outcome = draw(drawing, options->output);
    return recording_exit_status(outcome, &result);
}

/* Recordings tend to be called perf.data, so it takes their folders to tell several apart. */
static void add_file_names(struct text *title, const struct input_list *list, bool is_alone)
{
    const char *first = list->paths.count ? list->paths.items[0] : input_default();

    text_add(title, is_alone ? basename(name_of(first)) : name_of(first));
    if (list->paths.count > 1)
        text_printf(title, " and %zu more", list->paths.count - 1);
}

static void add_default_title(struct text *title, const struct flamegraph_flags *options,
                              char **words)
{
    if (options->old.paths.count) {
        add_file_names(title, &options->old, false);
        text_add(title, " → ");
    }
    /* A graph is made to be passed on, and arguments may hold secrets. */
    if (*words)
        text_add(title, basename(*words));
    else
        add_file_names(title, &options->inputs,
                       options->old.paths.count + options->inputs.paths.count < 2);
}

static int run_flamegraph(const struct invocation *invocation)
{
    const struct flamegraph_flags *options = invocation->options;
    CLEANUP(drawing_release)
    struct flame_drawing drawing = {.inputs.options = options->inputs.options,
                                    .old_count = options->old.paths.count};

    TRY(check_output(&drawing, options));
    TRY(plugins_prepare_beside(&drawing.inputs.options.plugins, options->output));
    TRY(flame_source_new(!drawing.format->is_picture, &drawing.source));
    TRY(list_inputs(&drawing, &options->old));
    if (options->title)
        text_add(&drawing.title, options->title);
    else
        add_default_title(&drawing.title, options, invocation->words);
    return invocation->words[0] ? draw_command(&drawing, invocation)
                                : draw_files(&drawing, options);
}

static void release_options(void *released)
{
    struct flamegraph_flags *options = released;

    recording_options_release(&options->recording);
    input_list_release(&options->inputs);
    input_list_release(&options->old);
}

static void add_help(struct text *help)
{
    text_add(help, "\nA command is recorded with --call-graph auto -F 999 unless flags say "
                   "otherwise.\nWithout one, --event picks the event to draw.\n");
}

static const struct flag_group flag_groups[] = {
    {flamegraph_flags, 0},
    {sampling_flags, offsetof(struct flamegraph_flags, recording)},
    {stack_flags, offsetof(struct flamegraph_flags, recording)},
    {input_list_flags, offsetof(struct flamegraph_flags, inputs)},
    {READING_FLAGS, offsetof(struct flamegraph_flags, inputs.options)},
    {session_flags, offsetof(struct flamegraph_flags, inputs.options)},
    {hybrid_flags, offsetof(struct flamegraph_flags, inputs.options)},
    {flamegraph_selection_flags, offsetof(struct flamegraph_flags, inputs.options)},
    {plugin_flags, offsetof(struct flamegraph_flags, inputs.options)},
    {0},
};

const struct command flamegraph_command = {
    .name = "flamegraph",
    .summary = "Draw a flame graph of a recording or a command",
    .usage = "[FLAGS] [-o OUT.html | -o OUT.svg] [--diff OLD] [-i FILE... | -- COMMAND [ARGS]]",
    .syntax = {.groups = flag_groups, .stop_at_first_word = true},
    .takes_words = true,
    .options_size = sizeof(struct flamegraph_flags),
    .defaults = &defaults,
    .release = release_options,
    .add_help = add_help,
    .run = run_flamegraph,
};

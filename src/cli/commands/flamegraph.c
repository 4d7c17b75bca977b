#include "views/flamegraph/drawing.h"

#include "base/path.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/recording.h"

#include <strings.h>

/* Against `record`: a quarter as many samples, since each copies the stack. */
enum {
    DEFAULT_FREQUENCY = 999
};

struct flamegraph_flags {
    const char *output;
    const char *format;
    const char *title;
    bool shows_code;
    struct annotate_options code;
    struct input_list inputs;
    struct input_list old;           /* only its paths */
    struct record_options recording; /* without a command, its `events` picks the one to draw */
};

static const struct flamegraph_flags defaults = {
    .output = "flamegraph.html",
    .inputs.options.inlines = INLINE_ALWAYS,
    .recording = {.call_graph = CALL_GRAPH_AUTO},
};

#define AT(member) offsetof(struct flamegraph_flags, member)

static const struct flag flamegraph_flags[] = {
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, AT(output),
     "write FILE.html, a page, or FILE.svg, a picture (flamegraph.html)"},
    {0, "format", VALUE_REQUIRED, "html|svg", store_string, AT(format),
     "what to write, where the name does not say, as with -o - (html)"},
    {0, "title", VALUE_REQUIRED, "TEXT", store_string, AT(title),
     "the heading (the program, or the name of the recording)"},
    {0, "diff", VALUE_REQUIRED, "FILE", store_listed_input, AT(old),
     "draw what changed since this older recording; repeat it to merge several"},
    {0, "source", VALUE_NONE, NULL, store_bool, AT(shows_code),
     "put the source text of hot lines, and hot instructions, in the page"},
    {0, "trust-source", VALUE_NONE, NULL, store_bool, AT(code.trusts_source),
     "with --source, show a file even if it is newer than the binary"},
    {0, "prefix", VALUE_REQUIRED, "DIR", store_string, AT(code.prefix),
     "with --source, look for source files under this folder"},
    {0, "prefix-strip", VALUE_REQUIRED, "N", store_unsigned, AT(code.prefix_strip),
     "with --prefix, drop the first N folders of their paths"},
    {0},
};

struct flame_job {
    struct flame_drawing drawing;
    struct staged_file file;
    struct input_list inputs; /* the old recordings of a diff come first */
    struct text subject;      /* what is to be recorded, in words; or empty */
};

static void flame_job_release(struct flame_job *job)
{
    flame_drawing_release(&job->drawing);
    staged_file_release(&job->file);
    input_list_release(&job->inputs);
    text_release(&job->subject);
}

static int choose_format(struct flame_job *job, const struct flamegraph_flags *options)
{
    const char *dot = strrchr(options->output, '.');
    const char *format = options->format ?: dot ? dot + 1 : "";

    job->drawing.is_picture = strcasecmp(format, "svg") == 0;
    if (job->drawing.is_picture || strcasecmp(format, "html") == 0 ||
        strcasecmp(format, "htm") == 0)
        return 0;
    if (options->format)
        return failure(EINVAL, "--format takes html or svg, not '%s'", options->format);
    if (job->file.temporary_path)
        return failure(EINVAL, "cannot tell what to write to '%s'; end its name in .html or .svg",
                       options->output);
    return 0;
}

static int choose_code(struct flame_drawing *drawing, const struct flamegraph_flags *options)
{
    if (options->code.prefix_strip && !options->code.prefix)
        return failure(EINVAL, "--prefix-strip needs --prefix");
    if (!options->shows_code && (options->code.prefix || options->code.trusts_source))
        return failure(EINVAL, "%s needs --source",
                       options->code.prefix ? "--prefix" : "--trust-source");
    if (options->shows_code && drawing->is_picture)
        return failure(EINVAL, "a picture has no room for --source; write a page, as FILE.html");
    drawing->code = options->shows_code ? &options->code : NULL;
    return 0;
}

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

/* Each session is freed before the next one opens. */
static int add_listed_files(struct flame_job *job)
{
    for (size_t i = 0; i < job->inputs.paths.count; i++) {
        AUTO(session) struct session *session = NULL;

        job->inputs.options.notifier =
            flame_drawing_begin(&job->drawing, name_of(job->inputs.paths.items[i]));
        TRY(input_list_open(&job->inputs, i, &session));
        TRY(flame_drawing_add(&job->drawing, session));
    }
    return 0;
}

static int draw(struct flame_job *job, const char *path)
{
    if (!job->file.path)
        TRY(staged_file_open(&job->file, path, 0666));
    struct sink sink = staged_file_sink(&job->file);
    TRY(flame_drawing_write(&job->drawing, &sink));
    TRY(staged_file_commit(&job->file));
    notify(&console_notifier, "wrote %s", strcmp(path, "-") == 0 ? "standard output" : path);
    flame_doubts_say_rest(&job->drawing.doubts);
    return 0;
}

static bool says_how_to_record(const struct record_options *recording)
{
    return recording->frequency || recording->period || recording->strict_frequency ||
           recording->call_graph != defaults.recording.call_graph || recording->stack_copy_size ||
           recording->off_cpu || recording->ring_size || recording->filters.count ||
           recording->no_runtimes || recording->attaches_to_jvms;
}

static int list_inputs(struct flame_job *job, const struct input_list *list)
{
    vec_each(path, &list->paths)
        TRY(store_listed_input(&job->inputs, (struct flag_use){.value = *path}));
    return 0;
}

static int draw_files(struct flame_job *job, const struct flamegraph_flags *options)
{
    if (says_how_to_record(&options->recording))
        return failure(EINVAL, "flags that say how to record need a command after '--', or -p");
    if (options->recording.events.count > 1)
        return failure(EINVAL, "--event picks one event; without it, a page holds them all");
    if (options->recording.events.count)
        job->drawing.event_name = options->recording.events.items[0];

    /* Other events are picked from the sums, but the session makes this one. */
    struct selection_options *selection = &job->inputs.options.selection;
    if (strcmp(job->drawing.event_name ?: "", WALL_TIME_EVENT_NAME) == 0 || selection->hides_idle ||
        selection->shows_wakers)
        selection->event = job->drawing.event_name;

    TRY(input_list_disguise_events(&job->inputs, &job->drawing.event_name));
    TRY(list_inputs(job, &options->inputs));
    if (!options->inputs.paths.count)
        TRY(store_listed_input(&job->inputs, (struct flag_use){.value = input_default()}));
    TRY(input_list_check_output(&job->inputs, options->output));
    TRY(add_listed_files(job));
    return draw(job, options->output);
}

/* A recorder's notes are doubts for the page too, but for those that have one of these phrases. */
static const struct {
    const char *phrase;
    bool is_said;
} recorder_notes[] = {
    /* Reading the recording says these again. */
    {"the recording is partial"},
    {"deeper than their copy"},
    /* These too, but the recorder knows the remedy better. */
    {"to full buffers", true},
    {"although the buffers had room", true},
    {"the kernel paused sampling", true},
    {"kernel functions will have no names", true},
    /* These take nothing from the graph. */
    {"; using cpu-clock", true},
    {"sampling at ", true},
    {"outlives the recording", true},
    {"a binary is not kept", true},
};

static void sort_recorder_note(void *context, const char *message)
{
    const struct input_list *inputs = context;
    const struct notifier *notifier = inputs->options.notifier;

    for (size_t i = 0; i < COUNT_OF(recorder_notes); i++)
        if (strstr(message, recorder_notes[i].phrase))
            notifier = recorder_notes[i].is_said ? &console_notifier : NULL;
    notify(notifier, "%s", message);
}

/* The recording has no name left by the time this returns; the session holds it open. */
static int record(const struct invocation *invocation, struct record_options recording,
                  struct input_list *inputs, struct record_result *result, struct session **session)
{
    const struct notifier notifier = {sort_recorder_note, console_notifier.progress, inputs};
    const char *setting = getenv("TMPDIR");
    const char *parent = setting && *setting ? setting : "/tmp";
    struct formatted_path folder = format_path("%s/perk-XXXXXX", parent); /* for its owner alone */

    if (!mkdtemp(folder.text))
        return failure_errno("cannot make a folder for the recording in %s (TMPDIR)", parent);
    const struct formatted_path path = format_path("%s/perf.data", folder.text);
    recording.output = path.text;
    recording.notifier = &notifier;
    recording.command_line = invocation->command_line;
    recording.may_lower_frequency = !recording.frequency && !recording.period;
    if (recording.may_lower_frequency)
        recording.frequency = DEFAULT_FREQUENCY;
    recording.no_inherit = recording.target.tids;

    int outcome = recording_run(&recording, invocation->words, result)
                      ?: input_list_open_path(inputs, path.text, session);
    unlink(path.text);
    rmdir(folder.text);
    return outcome;
}

static int record_and_draw(struct flame_job *job, const struct invocation *invocation)
{
    const struct flamegraph_flags *options = invocation->options;
    AUTO(session) struct session *session = NULL;
    struct record_options recording = options->recording;
    struct record_result result = {0};

    if (options->inputs.paths.count)
        return failure(EINVAL, "give a recording with -i, or something to record, not both");
    input_take_wall_time(&recording, &job->inputs.options);
    TRY(input_list_disguise_events(&job->inputs, &job->drawing.event_name));
    TRY(add_listed_files(job));

    target_flags_note_overrides(&recording.target);
    /* The command shares the terminal, so a line that redraws itself would spoil its output. */
    if (isatty(STDERR_FILENO))
        notify(&console_notifier, "recording %s; Ctrl-C stops it and draws the graph",
               job->subject.bytes);

    job->inputs.options.notifier = flame_drawing_begin(&job->drawing, job->subject.bytes);
    int outcome = record(invocation, recording, &job->inputs, &result, &session);
    if (outcome < 0 && !result.file_size && invocation->words[0])
        outcome = input_explain_word(outcome, invocation->words[0]);
    if (outcome == 0)
        outcome = flame_drawing_add(&job->drawing, session);
    if (outcome == 0)
        outcome = draw(job, options->output);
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

/* A graph is made to be passed on, and a command's arguments may hold secrets. */
static int describe_subject(struct text *subject, const struct target_options *target, char **words)
{
    if (target->pids)
        text_printf(subject, "process %s", target->pids);
    else if (target->tids)
        text_printf(subject, "thread %s", target->tids);
    else if (target->user)
        text_printf(subject, "user %s", target->user);
    else if (target->cgroups.list.count)
        text_printf(subject, "cgroup %s", basename(target->cgroups.list.items[0]));
    else if (target->all_cpus)
        text_add(subject, "all CPUs");
    else if (*words)
        text_add(subject, basename(*words));
    text_string(subject);
    return text_status(subject);
}

static void add_default_title(struct text *title, const struct flamegraph_flags *options,
                              const char *subject)
{
    if (options->old.paths.count) {
        add_file_names(title, &options->old, false);
        text_add(title, " → ");
    }
    if (*subject)
        text_add(title, subject);
    else
        add_file_names(title, &options->inputs,
                       options->old.paths.count + options->inputs.paths.count < 2);
}

static int run_flamegraph(const struct invocation *invocation)
{
    const struct flamegraph_flags *options = invocation->options;
    CLEANUP(flame_job_release)
    struct flame_job job = {
        .drawing = {.old_count = options->old.paths.count,
                    .has_several = options->old.paths.count || options->inputs.paths.count > 1,
                    .notifier = &console_notifier},
        .inputs.options = options->inputs.options,
    };

    /* The output is tried before any work and opened again later, so Ctrl-C leaves nothing. */
    TRY(staged_file_open(&job.file, options->output, 0666));
    TRY(choose_format(&job, options));
    TRY(choose_code(&job.drawing, options));
    if (job.file.temporary_path)
        staged_file_release(&job.file);

    TRY(plugins_prepare_beside(&job.inputs.options.plugins, options->output));
    TRY(list_inputs(&job, &options->old));
    TRY(describe_subject(&job.subject, &options->recording.target, invocation->words));
    if (options->title)
        text_add(&job.drawing.title, options->title);
    else
        add_default_title(&job.drawing.title, options, job.subject.bytes);
    return invocation->words[0] || job.subject.size ? record_and_draw(&job, invocation)
                                                    : draw_files(&job, options);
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
    text_add(help,
             "\nA command or a target is recorded with --call-graph auto -F 999 unless flags say "
             "otherwise.\nWithout one, --event picks the event to draw.\n");
}

static const struct flag_group flag_groups[] = {
    {flamegraph_flags, 0},
    {sampling_flags, AT(recording)},
    {stack_flags, AT(recording)},
    {input_list_flags, AT(inputs)},
    {READING_FLAGS, AT(inputs.options)},
    {session_flags, AT(inputs.options)},
    {hybrid_flags, AT(inputs.options)},
    {flamegraph_selection_flags, AT(inputs.options)},
    {weight_flags, AT(inputs.options)},
    {idle_flags, AT(inputs.options)},
    {waker_flags, AT(inputs.options)},
    {plugin_flags, AT(inputs.options)},
    {target_flags, AT(recording.target)}, /* last, since --pid, --tid and -C select samples */
    {0},
};

const struct command flamegraph_command = {
    .name = "flamegraph",
    .summary = "Draw a flame graph of a recording, a command or a process",
    .usage = "[FLAGS] [-o OUT.html | -o OUT.svg] [--diff OLD] [-i FILE... | -p PIDS | -- COMMAND "
             "[ARGS]]",
    .syntax = {.groups = flag_groups, .stop_at_first_word = true},
    .takes_words = true,
    .options_size = sizeof(struct flamegraph_flags),
    .defaults = &defaults,
    .release = release_options,
    .add_help = add_help,
    .run = run_flamegraph,
};

#include "base/clock.h"
#include "base/parse.h"
#include "cli/commands/record.h"
#include "cli/flags/inert.h"
#include "cli/watching.h"
#include "kernel/capturer.h"
#include "kernel/policy.h"
#include "views/trace/tracer.h"

#include <fcntl.h>

#define CAPTURE_EVENT "bpf-output/period=1,call-graph=no,name=" CAPTURE_EVENT_NAME

enum {
    DEFAULT_DATA_SIZE = 32
};

struct trace_options {
    struct record_command_options command;
    struct session_options session;
    struct tracer_options tracer;
    struct syscall_table table;
    struct names others; /* events that are no calls, and the texts that `record` points to */
    const char *output;
    uint64_t data_size;
    bool has_other_events;
    bool wants_calls; /* beside those */
    bool only_sums;
    bool omits_captures;
    struct staged_file file;
    int output_fd; /* of that file, also after it has its name */
};

/* Up to the next comma that is not among an event's terms or arguments. */
static size_t measure_item(const char *list)
{
    size_t length = 0, depth = 0;
    bool is_in_terms = false, has_path = false;

    for (; list[length] && (list[length] != ',' || depth || is_in_terms); length++) {
        has_path |= list[length] == ':' && *list == 'u'; /* uprobe, uretprobe and usdt */
        depth += (list[length] == '{' || list[length] == '(') -
                 (depth && (list[length] == '}' || list[length] == ')'));
        is_in_terms ^= list[length] == '/' && !has_path;
    }
    return length;
}

/* A ! before the list is for all of it, as in perf and strace. */
static int store_events(void *field, struct flag_use use)
{
    struct trace_options *options = field;
    bool is_negated = *use.value == '!';

    if (!options->table.calls)
        TRY(syscall_table_init(&options->table));
    for (const char *item = use.value;; item++) {
        bool is_wanted = *item != '!' && !is_negated;
        item += *item == '!';
        size_t length = measure_item(item);
        AUTO_FREE char *name = TRY_MEMORY(mem_strndup(item, length));

        if (is_wanted && strpbrk(name, ":/")) {
            options->has_other_events = true;
            TRY(vec_push(&options->command.record.events, name));
            TRY(names_add(&options->others, TAKE(name)));
        } else if (!syscall_table_choose(&options->table, name, is_wanted)) {
            return failure(EINVAL,
                           "no system call is named '%s'; other events are written as in "
                           "sched:sched_switch or page-faults//",
                           name);
        }
        if (!*(item += length))
            return 0;
    }
}

static int store_duration(void *field, struct flag_use use)
{
    double milliseconds;

    TRY(parse_decimal(use.value, &milliseconds));
    if (!(milliseconds >= 0 && milliseconds <= 1e12))
        return failure(ERANGE, "'%s' is not from 0 to 1e12 milliseconds", use.value);
    *(uint64_t *)field = (uint64_t)(milliseconds * NS_PER_MS);
    return 0;
}

static int store_data_size(void *field, struct flag_use use)
{
    uint64_t *size = field;

    *size = use.negated ? 0 : DEFAULT_DATA_SIZE;
    if (use.value)
        TRY(parse_size(use.value, size));
    return *size < CAPTURE_MAX_SIZE ? 0 : failure(ERANGE, "the most is %d", CAPTURE_MAX_SIZE - 1);
}

static int store_faults(void *field, struct flag_use use)
{
    struct trace_options *options = field;
    const char *kind = use.value ?: "maj";
    bool is_all = strcmp(kind, "all") == 0;

    if (!is_all && strcmp(kind, "maj") != 0 && strcmp(kind, "min") != 0)
        return failure(EINVAL, "'%s' is not one of all, maj and min", kind);
    if (is_all || strcmp(kind, "maj") == 0)
        TRY(vec_push(&options->command.record.events, "major-faults/period=1/"));
    if (is_all || strcmp(kind, "min") == 0)
        TRY(vec_push(&options->command.record.events, "minor-faults/period=1/"));
    options->command.record.sample_fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU;
    options->has_other_events = true;
    return 0;
}

static int store_hidden_ids(void *field, struct flag_use use)
{
    AUTO_NAMES struct names words = {0};

    TRY(names_split(&words, use.value, ","));
    vec_each(word, &words.list) {
        uint64_t id;
        TRY(parse_unsigned(*word, &id));
        TRY(map_put(field, id, true));
    }
    return 0;
}

#define AT(member) offsetof(struct trace_options, member)

/* Those that say what to record. */
static const struct flag call_flags[] = {
    {'e', "event", VALUE_REQUIRED, "EVENTS", store_events, 0,
     "calls by name or glob, or with ! all but those; also other events,\n"
     "as in 'open*,sched:sched_switch' (default: all calls)"},
    {0, "expr", VALUE_REQUIRED, "EVENTS", store_events, 0, "the same"},
    {'F', "pf", VALUE_IF_PRESENT, "KIND", store_faults, 0,
     "page faults: maj (the default), min or all"},
    {0, "syscalls", VALUE_NONE, NULL, store_bool, AT(wants_calls),
     "also all calls, beside faults or other events"},
    {0, "sched", VALUE_NONE, NULL, store_bool, AT(tracer.sums_run_time),
     "add each thread's time on a CPU to the summary"},
    {'D', "delay", VALUE_REQUIRED, "MS", store_start_delay, AT(command.record.delay_ms),
     "start this late"},
    {0, "filter", VALUE_REQUIRED, "TEST", store_event_filter, AT(command.record),
     "for the event before it that is no call, as in 'prev_pid == 1'"},
    {0, "data", VALUE_ATTACHED, "SIZE", store_data_size, AT(data_size),
     "show the start of what is read and written (32 bytes)"},
    {0, "captures", VALUE_NONE, NULL, store_inverted_bool, AT(omits_captures),
     "copy strings and structures with BPF (the default);\n--no-captures shows their addresses"},
    {0, "call-graph", VALUE_REQUIRED, "MODE", store_call_graph, AT(command.record),
     "show stacks, by auto[,SIZE], fp[,DEPTH], dwarf[,SIZE] or lbr"},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, AT(output),
     "where to write, or - for standard output\n(default: standard error; for record, perf.data)"},
    {0, "no-inherit", VALUE_NONE, NULL, store_bool, AT(command.record.no_inherit),
     "leave out new threads and children"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, AT(command.record.is_verbose),
     "show how each event was opened"},
    PROC_MAP_TIMEOUT_FLAG,
    {0},
};

static const struct flag listing_flags[] = {
    {0, "duration", VALUE_REQUIRED, "MS", store_duration, AT(tracer.min_duration),
     "list only calls that take this long"},
    {0, "failure", VALUE_NONE, NULL, store_bool, AT(tracer.shows_only_failures),
     "list only calls that fail"},
    {0, "filter-pids", VALUE_REQUIRED, "PIDS", store_hidden_ids, AT(tracer.hidden_ids),
     "leave out these processes or threads"},
    {0, "switch-on", VALUE_REQUIRED, "NAME", store_string, AT(tracer.switch_on),
     "list and count only after a hit of this event"},
    {0, "switch-off", VALUE_REQUIRED, "NAME", store_string, AT(tracer.switch_off),
     "stop doing so at a hit of this one"},
    {0, "show-on-off-events", VALUE_NONE, NULL, store_bool, AT(tracer.shows_switch_events),
     "also list the hits that switch"},
    {0, "max-events", VALUE_REQUIRED, "N", store_unsigned, AT(tracer.max_events),
     "end after listing N"},
    {'s', "summary", VALUE_NONE, NULL, store_bool, AT(only_sums),
     "show only counts, times and errors"},
    {0, "errno-summary", VALUE_NONE, NULL, store_bool, AT(only_sums), "the same"},
    {'S', "with-summary", VALUE_NONE, NULL, store_bool, AT(tracer.sums),
     "show them after the list"},
    {0, "summary-mode", VALUE_REQUIRED, "MODE", store_either, AT(tracer.sums_threads),
     "a table for each thread (the default), or the total", .words = {"thread", "total"}},
    {0, "max-summary", VALUE_REQUIRED, "N", store_unsigned, AT(tracer.max_rows),
     "in a table, show only the N calls that take longest"},
    INERT_FLAG(0, "bpf-summary", VALUE_NONE, NULL, "the sums are the same, and come from samples"),
    {0, "min-stack", VALUE_REQUIRED, "N", store_unsigned, AT(tracer.min_frames),
     "list only what has a stack of N frames or more"},
    {0, "kernel-syscall-graph", VALUE_NONE, NULL, store_bool, AT(tracer.shows_kernel_frames),
     "show the kernel's frames under calls too"},
    {0, "max-stack", VALUE_REQUIRED, "N", store_unsigned, AT(session.max_stack),
     "show only the innermost N frames of a stack"},
    {'T', "time", VALUE_NONE, NULL, store_bool, AT(tracer.shows_full_times),
     "show times as recorded, not from the first line"},
    {0, "comm", VALUE_NONE, NULL, store_inverted_bool, AT(tracer.omits_comms),
     "show the name of each thread (the default)"},
    {0, "show-cpu", VALUE_NONE, NULL, store_bool, AT(tracer.shows_cpus), "show the CPU"},
    {0, "print-sample", VALUE_NONE, NULL, store_bool, AT(tracer.shows_samples),
     "also show the event, time, thread and CPU of each sample"},
    ALWAYS_FLAG(0, "sort-events", "list in the order of time"),
    ALWAYS_FLAG(0, "libtraceevent_print", "show other events as their formats say"),
    {0},
};

/* Without them, what the arguments point to is shown as an address. */
static int open_capturer(struct trace_options *options, struct syscall_needs needs)
{
    AUTO_VEC capture_rules rules = {0};
    struct record_options *record = &options->command.record;

    TRY(syscall_table_add_rules(&options->table, needs, &rules));
    if (!rules.count)
        return 0;

    int result = capturer_open(&rules, target_is_whole_cpus(&record->target), &record->capturer);
    if (result == 0)
        return vec_push(&record->events,
                        needs.names_descriptors ? CAPTURE_EVENT "/" : CAPTURE_EVENT "-partial/");
    if (result == -ENOMEM)
        return result;
    notify(
        &console_notifier, "strings and structures are shown as addresses: %s",
        policy_is_denial(result)
            ? "copying them needs CAP_BPF and CAP_PERFMON; run as root, or grant both with setcap"
            : failure_message());
    return 0;
}

static int add_call_events(struct trace_options *options, struct syscall_needs needs)
{
    static const char *const events[] = {ENTRY_TRACEPOINT "/call-graph=no/", EXIT_TRACEPOINT};
    struct record_options *record = &options->command.record;
    AUTO_TEXT struct text filter = {0};

    syscall_table_add_filter(&options->table, needs, &filter);
    TRY(names_add(&options->others, mem_strdup(text_string(&filter))));
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        TRY(vec_push(&record->events, i || record->call_graph ? events[i] : ENTRY_TRACEPOINT));
        if (filter.size)
            TRY(vec_push(
                &record->filters,
                (struct record_filter){record->events.count, *vec_last(&options->others.list)}));
    }
    return text_status(&filter);
}

static int plan_recording(struct trace_options *options)
{
    struct record_options *record = &options->command.record;
    struct tracer_options *tracer = &options->tracer;
    const struct target_options *target = &record->target;

    if (target->cgroups.list.count > 1)
        return failure(EINVAL, "-G takes one cgroup here");
    if (record->delay_ms == RECORD_NO_START)
        return failure(EINVAL, "with -D -1 nothing would ever start the trace");
    if (!record->call_graph && (tracer->min_frames || tracer->shows_kernel_frames))
        record->call_graph = CALL_GRAPH_DWARF;
    if (tracer->sums_run_time)
        TRY(vec_push(&record->events, RUN_TIME_TRACEPOINT));
    if (options->has_other_events && !options->table.has_choice && !options->wants_calls)
        return 0;

    /* A thread, a CPU or a time that is not traced could replace a descriptor unseen. */
    tracer->names_descriptors &=
        !target->tids && !target->cpus && !record->no_inherit && !record->delay_ms;
    struct syscall_needs needs = {tracer->names_descriptors, (uint16_t)options->data_size};
    record->marks_gaps = true;
    TRY(add_call_events(options, needs));
    return tracer->lists && !options->omits_captures ? open_capturer(options, needs) : 0;
}

/* A live trace takes the file's name with its first lines, so that they can be watched. */
static int write_output(void *context, const void *bytes, size_t size)
{
    struct trace_options *options = context;

    TRY(file_write_all(options->output_fd, bytes, size, options->output));
    return options->session.input || options->file.fd < 0 ? 0 : staged_file_commit(&options->file);
}

static int show(struct session *session, void *context)
{
    struct trace_options *options = context;

    options->tracer.sink = console_stderr;
    if (!options->output)
        return tracer_run(session, &options->tracer);

    TRY(staged_file_open(&options->file, options->output, 0600));
    AUTO_CLOSE int fd = options->output_fd = fcntl(options->file.fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return failure_errno("cannot write %s", options->output);
    options->tracer.sink = (struct sink){write_output, options};
    TRY(tracer_run(session, &options->tracer));
    return options->file.fd < 0 ? 0 : staged_file_commit(&options->file);
}

static int prepare_live(const struct invocation *invocation)
{
    struct trace_options *options = invocation->options;
    struct record_options *record = &options->command.record;
    struct tracer_options *tracer = &options->tracer;

    record->command_line = invocation->command_line;
    target_flags_default_to_machine(&record->target, invocation->words);
    TRY(plan_recording(options));
    tracer->runs_command = !target_names_any(&record->target);
    tracer->own_pid = getpid();
    for (const char *next = record->target.pids; next && *next && tracer->names_descriptors;
         next = next_list_item(next))
        TRY(vec_push(&tracer->attached, (pid_t)strtol(next, NULL, 10)));
    return 0;
}

static int prepare_options(struct trace_options *options)
{
    struct tracer_options *tracer = &options->tracer;

    if (!options->table.calls)
        TRY(syscall_table_init(&options->table));
    tracer->table = &options->table;
    tracer->names_descriptors = tracer->lists = tracer->sums || !options->only_sums;
    tracer->sums |= options->only_sums;
    return 0;
}

static int plan_saving(const struct invocation *invocation)
{
    struct trace_options *options = invocation->options;

    options->command.record.output = options->output;
    TRY(prepare_options(options));
    return plan_recording(options);
}

static int run_record(const struct invocation *invocation)
{
    return record_every_hit(invocation, plan_saving);
}

static int run_trace(const struct invocation *invocation)
{
    struct trace_options *options = invocation->options;
    const char **input = &options->session.input;

    options->session.defers_damage = true;
    TRY(prepare_options(options));
    if (!*input)
        TRY(prepare_live(invocation));
    else if (options->output)
        TRY(input_list_check_output(&(struct input_list){.paths = {input, 1}}, options->output));
    return recording_watch(&options->command.record, &options->session, invocation->words, show,
                           options);
}

static void release_options(void *context)
{
    struct trace_options *options = context;

    if (options->command.record.capturer)
        capturer_free(options->command.record.capturer);
    staged_file_release(&options->file);
    recording_options_release(&options->command.record);
    syscall_table_release(&options->table);
    names_release(&options->others);
    vec_release(&options->tracer.attached);
    map_release(&options->tracer.hidden_ids);
}

static const struct command record_subcommand = {
    .name = "trace record",
    .summary = "Record system calls, for 'perk trace -i'",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENTS]]",
    .syntax = RECORD_SYNTAX({call_flags, 0}),
    .takes_words = true,
    .options_size = sizeof(struct trace_options),
    /* As in `trace`, -t takes in new threads. */
    .defaults = &(const struct trace_options){.command.has_chosen_inherit = true},
    .release = release_options,
    .add_help = record_every_hit_help,
    .run = run_record,
};

const struct command trace_command = {
    .name = "trace",
    .summary = "List system calls with their arguments and times, or sum them up",
    .usage = "[SUBCOMMAND] [FLAGS] [--] [COMMAND [ARGUMENTS]]",
    .syntax =
        {
            .groups = (const struct flag_group[]){{call_flags, 0},
                                                  {watch_ring_flags, AT(command.record)},
                                                  {listing_flags, 0},
                                                  {watch_input_flags, AT(session)},
                                                  {target_flags, AT(command.record.target)},
                                                  {session_flags, AT(session)},
                                                  {0}},
            .unsupported = "--force-btf --tool_stats",
            .stop_at_first_word = true,
        },
    .takes_words = true,
    .options_size = sizeof(struct trace_options),
    .defaults = &(const struct trace_options){.tracer.sums_threads = true},
    .release = release_options,
    .run = run_trace,
    .subcommands = (const struct command *const[]){&record_subcommand, NULL},
};

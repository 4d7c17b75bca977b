#include "views/sched/sched.h"
#include "base/parse.h"
#include "cli/commands/record.h"
#include "cli/watching.h"

#include <unistd.h>

#define SWITCHES "sched:sched_switch"
#define OTHER_EVENTS(terms)                                          \
    "sched:sched_stat_runtime" terms ",sched:sched_wakeup_new" terms \
    ",sched:sched_migrate_task" terms ",sched:sched_waking" terms

enum {
    SCHEDULER_FRAMES = 2 /* that perf adds to --max-stack, since they are not shown */
};

struct sched_flags {
    struct sched_latency_options latency;
    struct timehist_options timehist;
    struct sched_map_options map;
    struct record_options record;
    struct session_options reading;
    uint64_t max_stack;
    bool dumps;
};

#define AT(member) offsetof(struct sched_flags, member)

static const struct flag source_flags[] = {
    {'a', "all-cpus", VALUE_NONE, NULL, store_bool, AT(record.target.all_cpus),
     "watch the whole machine, until the command ends or Ctrl-C"},
    WATCH_DUMP_FLAG(AT(dumps)),
    {0},
};

static int watch(const struct invocation *invocation, session_user *show)
{
    struct sched_flags *flags = invocation->options;
    struct record_options *record = &flags->record;

    TRY(watch_choose_source(record, &flags->reading, invocation->words, NULL));
    if (flags->dumps)
        return watch_dump(record, &flags->reading, invocation->words);
    record->switch_events = !target_is_whole_cpus(&record->target);
    TRY(vec_push(&record->events, SWITCHES "," OTHER_EVENTS("/call-graph=no/")));
    return recording_watch(record, &flags->reading, invocation->words, show, flags);
}

static void release_options(void *options)
{
    recording_options_release(&((struct sched_flags *)options)->record);
}

#define VIEW_COMMAND(own_flags)                                                        \
    .usage = "[FLAGS] [-i FILE | -p PIDS | -a] [[--] COMMAND [ARGUMENTS]]",            \
    .syntax = {.groups = (const struct flag_group[]){{own_flags, 0},                   \
                                                     {source_flags, 0},                \
                                                     {watch_input_flags, AT(reading)}, \
                                                     {watch_ring_flags, AT(record)},   \
                                                     {session_flags, AT(reading)},     \
                                                     {0}},                             \
               .stop_at_first_word = true},                                            \
    .takes_words = true, .options_size = sizeof(struct sched_flags), .release = release_options

/* Alone, -p is perf's --pids. */
static int store_pids(void *field, struct flag_use use)
{
    struct sched_flags *flags = field;

    if (!use.value)
        return store_bool(&flags->latency.keeps_threads_apart, use);
    if (use.value[strspn(use.value, "0123456789,")])
        return failure(EINVAL,
                       "'%.100s' is not a list of pids; for a row for each thread, use --pids",
                       use.value);
    return store_string(&flags->record.target.pids, use);
}

static int store_one_cpu(void *field, struct flag_use use)
{
    uint64_t cpu;

    *(bool *)field = true;
    return parse_unsigned(use.value, &cpu);
}

static const struct flag latency_flags[] = {
    {'s', "sort", VALUE_REQUIRED, "ORDER", store_string, AT(latency.sort),
     "by avg, max, switch, runtime or pid (default: the first four)"},
    {'p', "pid", VALUE_IF_PRESENT, "PIDS", store_pids, 0,
     "watch running processes; without PIDS, the same as --pids"},
    {0, "pids", VALUE_NONE, NULL, store_bool, AT(latency.keeps_threads_apart),
     "a row for each thread, not for each name"},
    {'C', "CPU", VALUE_REQUIRED, "N", store_one_cpu, AT(latency.has_one_cpu),
     "for a recording of this CPU alone: each wake-up starts a new wait"},
    DEBUG_MESSAGES_FLAG,
    {0},
};

static int show_latency(struct session *session, void *flags)
{
    return sched_latency(session, &((struct sched_flags *)flags)->latency, &console_stdout);
}

static int run_latency(const struct invocation *invocation)
{
    return watch(invocation, show_latency);
}

static const struct command latency_subcommand = {
    .name = "sched latency",
    .summary = "Sum up how long each thread waited for a CPU",
    VIEW_COMMAND(latency_flags),
    .run = run_latency,
};

/* A recording's stacks are shown by default, but none are taken without -g. */
static int store_stacks(void *field, struct flag_use use)
{
    struct sched_flags *flags = field;

    flags->record.call_graph = use.negated ? CALL_GRAPH_NONE : CALL_GRAPH_FRAME_POINTERS;
    return store_bool(&flags->timehist.shows_stacks, use);
}

#define SHOW(letter, name, member, help)                                      \
    {                                                                         \
        letter, name, VALUE_NONE, NULL, store_bool, AT(timehist.member), help \
    }
#define CHOOSE(letter, name, value, member, help)                                    \
    {                                                                                \
        letter, name, VALUE_REQUIRED, value, store_string, AT(timehist.member), help \
    }

static const struct flag timehist_flags[] = {
    SHOW('s', "summary", only_sums, "show only a summary by thread"),
    SHOW('S', "with-summary", sums, "show that after the lines"),
    SHOW('w', "wakeups", shows_wakeups, "show who wakes whom"),
    SHOW('M', "migrations", shows_migrations, "show moves between CPUs"),
    SHOW('V', "cpu-visual", shows_cpus, "mark each line's CPU in a column of its own"),
    SHOW('n', "next", shows_next, "show who gets the CPU next"),
    SHOW('I', "idle-hist", only_idle, "show only idle time, and sum it by who ran before"),
    SHOW('P', "pre-migrations", shows_pre_migration, "show the part of a delay before a move"),
    SHOW(0, "state", shows_state, "show the state in which a thread leaves, and sum its waits"),
    SHOW(0, "show-prio", shows_priority, "show priorities"),
    {'g', "call-graph", VALUE_NONE, NULL, store_stacks, 0,
     "show where threads leave their CPU (default: if the recording says)"},
    {0, "max-stack", VALUE_REQUIRED, "N", store_unsigned, AT(max_stack),
     "show so many functions of that stack (default: 5)"},
    CHOOSE('p', "pid", "PIDS", pids,
           "only these processes of the recording or of -a;\nif there is neither, watch them"),
    CHOOSE('t', "tid", "TIDS", tids, "the same for threads"),
    CHOOSE('C', "cpu", "CPUS", cpus, "only runs on these CPUs, as in 0-3,8"),
    CHOOSE(0, "prio", "PRIORITIES", priorities, "only threads with these, as in 0-99,120"),
    CHOOSE(0, "time", "START,STOP", times, "only this range, in seconds"),
    DEBUG_MESSAGES_FLAG,
    {0},
};

static int show_timehist(struct session *session, void *flags)
{
    return sched_timehist(session, &((struct sched_flags *)flags)->timehist, &console_stdout);
}

static int run_timehist(const struct invocation *invocation)
{
    struct sched_flags *flags = invocation->options;
    struct timehist_options *timehist = &flags->timehist;
    struct target_options *target = &flags->record.target;
    const char *usual = input_default();
    bool has_recording = flags->reading.input ||
                         (!invocation->words[0] && (!strcmp(usual, "-") || !access(usual, F_OK)));

    if (timehist->only_sums && (timehist->shows_wakeups || timehist->shows_next))
        return failure(EINVAL, "-s shows no lines, so -w and -n have no place; -S shows both");
    if (!has_recording && !target->all_cpus) {
        target->pids = TAKE(timehist->pids);
        target->tids = TAKE(timehist->tids);
        flags->record.no_inherit = target->tids;
    }
    timehist->sums |= timehist->only_sums;
    flags->reading.max_stack = MIN(flags->max_stack, UINT32_MAX) + SCHEDULER_FRAMES;
    return watch(invocation, show_timehist);
}

static const struct command timehist_subcommand = {
    .name = "sched timehist",
    .summary = "List each run of a thread, with the wait before it",
    VIEW_COMMAND(timehist_flags),
    .defaults = &(const struct sched_flags){.timehist.shows_stacks = true, .max_stack = 5},
    .run = run_timehist,
};

static const struct flag map_flags[] = {
    {0, "compact", VALUE_NONE, NULL, store_bool, AT(map.is_compact),
     "give a column only to the CPUs that are used"},
    {0, "cpus", VALUE_REQUIRED, "CPUS", store_string, AT(map.cpus),
     "only switches on these CPUs, as in 0-3,8"},
    {0, "pids", VALUE_REQUIRED, "PIDS", store_string, AT(map.pids),
     "only switches of these processes or threads"},
    {0, "task-name", VALUE_REQUIRED, "NAMES", store_string, AT(map.names),
     "only switches of threads with these names"},
    {0, "fuzzy-name", VALUE_NONE, NULL, store_bool, AT(map.matches_parts),
     "take those for parts of names"},
    {0, "color-cpus", VALUE_REQUIRED, "CPUS", store_string, AT(map.coloured_cpus),
     "on a terminal, mark the switches on these CPUs in red"},
    {0, "color-pids", VALUE_REQUIRED, "TIDS", store_string, AT(map.coloured_tids),
     "on a terminal, show these threads in blue"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, AT(map.is_verbose),
     "name the thread on each line, and not only on its first"},
    {'p', "pid", VALUE_REQUIRED, "PIDS", store_string, AT(record.target.pids),
     "watch running processes"},
    {0},
};

static int show_map(struct session *session, void *flags)
{
    return sched_map(session, &((struct sched_flags *)flags)->map, &console_stdout);
}

static int run_map(const struct invocation *invocation)
{
    struct sched_flags *flags = invocation->options;

    flags->map.has_colours = isatty(STDOUT_FILENO);
    return watch(invocation, show_map);
}

static const struct command map_subcommand = {
    .name = "sched map",
    .summary = "Show who runs on each CPU, switch by switch",
    VIEW_COMMAND(map_flags),
    .run = run_map,
};

static int plan_saving(const struct invocation *invocation)
{
    struct record_options *record = invocation->options;

    /* To perf, the command only says for how long. */
    record->target.all_cpus |= started_as_perf() && !target_names_any(&record->target);
    if (record->delay_ms && !target_is_whole_cpus(&record->target))
        return failure(EINVAL, "'sched record' takes -D only with -a");
    record->switch_events |= !target_is_whole_cpus(&record->target);
    return vec_push(&record->events, SWITCHES "," OTHER_EVENTS("") ",sched:sched_process_fork");
}

static int run_record(const struct invocation *invocation)
{
    const struct record_options *record = invocation->options;
    int status = record_every_hit(invocation, plan_saving);

    if (status == 0 && !target_names_any(&record->target))
        notify(&console_notifier, "that is only the command; -a records the whole machine");
    return status;
}

static const struct command record_subcommand = {
    .name = "sched record",
    .summary = "Record the scheduler's events for a command, or with -a for all",
    .original = &record_command,
    .add_help = record_every_hit_help,
    .run = run_record,
};

static const struct command script_subcommand = {
    .name = "sched script",
    .original = &script_command,
};

const struct command sched_command = {
    .name = "sched",
    .summary = "Show how long threads wait for a CPU, and who runs where",
    .usage = "SUBCOMMAND [FLAGS]",
    .subcommands = (const struct command *const[]){&record_subcommand, &latency_subcommand,
                                                   &timehist_subcommand, &map_subcommand,
                                                   &script_subcommand, NULL},
};

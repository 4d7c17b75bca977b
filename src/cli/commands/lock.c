#include "views/lock/lock.h"
#include "cli/commands/record.h"
#include "cli/watching.h"
#include "kernel/policy.h"
#include "kernel/tracepoints.h"

#include <inttypes.h>
#include <stdio.h>

#define NOT_GIVEN UINT64_MAX

enum {
    USUAL_DEPTH = 8,
    MOST_DEPTH = 127,
    PERF_STACK_SKIP = 4,
};

struct lock_flags {
    struct record_command_options command;
    struct lock_options lock;
    struct session_options reading;
    struct names locks;
    struct names functions;
    struct names cgroups;
    bool is_live;
    bool dumps;
    uint64_t skip;
    const char *output;
    struct staged_file file;
    char begin_event[64];
};

static int store_names(void *field, struct flag_use use)
{
    AUTO_FREE char *list = TRY_MEMORY(mem_strdup(use.value));

    for (char *rest = list, *name; (name = strtok_r(rest, ", ", &rest));)
        TRY(names_add(field, mem_strdup(name)));
    return 0;
}

static int store_types(void *field, struct flag_use use)
{
    AUTO_NAMES struct names names = {0};

    TRY(store_names(&names, use));
    vec_each(name, &names.list)
        TRY(lock_types_add(*name, field));
    return 0;
}

#define AT(member) offsetof(struct lock_flags, member)

#define QUIET_FLAG                                                                      \
    {                                                                                   \
        'q', "quiet", VALUE_NONE, NULL, store_quiet, 0, "print no heading and no notes" \
    }

static const struct flag shared_flags[] = {
    {'Y', "type-filter", VALUE_REQUIRED, "TYPES", store_types, AT(lock.types),
     "only these: kernel, user, idle, or types such as spinlock and user-rw:W"},
    {0, "max-stack", VALUE_REQUIRED, "N", store_unsigned, AT(lock.max_stack),
     "how many frames tell stacks apart (default: 8)"},
    {0, "call-graph", VALUE_REQUIRED, "MODE", store_call_graph, AT(command.record),
     "take the stacks of programs by auto[,SIZE] (the default), fp or dwarf"},
    QUIET_FLAG,
    {0},
};

static const struct flag saving_flags[] = {
    ALWAYS_FLAG('g', NULL, "record stacks"),
    {0},
};

static const struct flag showing_flags[] = {
    {0, "output", VALUE_REQUIRED, "FILE", store_string, AT(output),
     "write this file, or with - standard output (default: standard error)"},
    {0, "vmlinux", VALUE_REQUIRED, "FILE", store_string, AT(reading.symbols.vmlinux),
     "take the kernel's names from this file"},
    WATCH_DUMP_FLAG(AT(dumps)),
    {0},
};

static const struct flag table_flags[] = {
    {'k', "key", VALUE_REQUIRED, "FIELD", store_string, AT(lock.key), "sort by this field"},
    {'F', "field", VALUE_REQUIRED, "FIELDS", store_string, AT(lock.fields),
     "show these: contended, wait_total, wait_max, wait_min, avg_wait,\nand in report acquired"},
    {'E', "entries", VALUE_REQUIRED, "N", store_unsigned, AT(lock.entries), "show so many rows"},
    {'t', "threads", VALUE_NONE, NULL, store_bool, AT(lock.by_thread), "a row for each thread"},
    {'L', "lock-filter", VALUE_REQUIRED, "LOCKS", store_names, AT(locks),
     "only the locks with these addresses or names"},
    {'p', "pid", VALUE_REQUIRED, "PIDS", store_string, AT(command.record.target.pids),
     "measure running processes"},
    {0, "tid", VALUE_REQUIRED, "TIDS", store_string, AT(command.record.target.tids),
     "measure running threads"},
    {'a', "all-cpus", VALUE_NONE, NULL, store_bool, AT(command.record.target.all_cpus),
     "measure the whole machine"},
    {'C', "cpu", VALUE_REQUIRED, "CPUS", store_string, AT(command.record.target.cpus),
     "measure all that runs on these CPUs, as in 0-3,8"},
    {0},
};

static const struct flag contention_flags[] = {
    {'l', "lock-addr", VALUE_NONE, NULL, store_bool, AT(lock.by_address), "a row for each lock"},
    {0, "lock-cgroup", VALUE_NONE, NULL, store_bool, AT(lock.by_cgroup), "a row for each cgroup"},
    {'G', "cgroup-filter", VALUE_REQUIRED, "CGROUPS", store_names, AT(cgroups),
     "only the waits in these cgroups, and not in those below them"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, AT(lock.is_verbose),
     "show the stacks that waited, and for programs those that ended the waits"},
    {'S', "callstack-filter", VALUE_REQUIRED, "NAMES", store_names, AT(functions),
     "only the waits with a function whose name contains one of these"},
    {0, "stack-skip", VALUE_REQUIRED, "N", store_unsigned, AT(skip),
     "look for the caller past so many frames of -v, libc's included\n"
     "(default: 4 for the kernel's locks in a file, or else 0)"},
    {'x', "field-separator", VALUE_REQUIRED, "TEXT", store_string, AT(lock.separator),
     "print fields with this between them, and times in nanoseconds"},
    {'b', "use-bpf", VALUE_NONE, NULL, store_bool, AT(is_live),
     "measure now, as a command or a target does; alone, the whole machine"},
    INERT_FLAG('M', "map-nr-entries", VALUE_REQUIRED, "N", "perk's tables grow as needed"),
    {0},
};

static const struct flag report_flags[] = {
    {'c', "combine-locks", VALUE_NONE, NULL, store_bool, AT(lock.by_name),
     "a row for all locks of one name"},
    DEBUG_MESSAGES_FLAG,
    {0},
};

static const struct flag info_flags[] = {
    {'t', "threads", VALUE_NONE, NULL, store_bool, AT(lock.lists_threads), "list only the threads"},
    {'m', "map", VALUE_NONE, NULL, store_bool, AT(lock.lists_locks), "list only the locks"},
    QUIET_FLAG,
    DEBUG_MESSAGES_FLAG,
    {0},
};

static uint64_t usual_types(const struct target_options *target)
{
    struct policy policy;

    /* To copy a stack at each futex call would slow a whole machine down unasked. */
    if (target_is_whole_cpus(target))
        return KERNEL_LOCK_TYPES;
    policy_read(&policy);
    if (policy.has_perfmon || policy.paranoid < 0)
        return UINT64_MAX;
    notify(&console_notifier, "the kernel's own locks are left out: they need CAP_PERFMON, or "
                              "kernel.perf_event_paranoid at -1");
    return ~KERNEL_LOCK_TYPES;
}

/* The recording gets the events for the wanted types, as far as this kernel has them. */
static int plan_recording(struct lock_flags *flags, bool is_live)
{
    struct record_options *record = &flags->command.record;
    const struct lock_options *lock = &flags->lock;
    AUTO_NAMES struct names contention = {0}, lockdep = {0};
    const char *root;

    TRY(tracefs_find(&root));
    uint64_t types = lock->types ?: usual_types(&record->target);
    TRY(tracepoints_list(root, "lock", "contention_*", &contention));
    TRY(tracepoints_list(root, "lock", "lock_*", &lockdep));
    snprintf(flags->begin_event, sizeof(flags->begin_event),
             "lock:contention_*/call-graph=fp,max-stack=%" PRIu64 "/", MAX(lock->max_stack, 1));
    if (types & KERNEL_LOCK_TYPES && lockdep.list.count == 4 && (!is_live || lock->is_report))
        TRY(vec_push(&record->events, "lock:lock_*/call-graph=no/"));
    else if (types & KERNEL_LOCK_TYPES && (contention.list.count || types <= KERNEL_LOCK_TYPES))
        TRY(vec_push(&record->events, flags->begin_event));

    record->sample_cpu = true;
    if (lock_needs_cgroups(lock))
        record->sample_fields |= PERF_SAMPLE_CGROUP;
    if (types <= KERNEL_LOCK_TYPES)
        return 0;
    record->call_graph = record->call_graph ?: CALL_GRAPH_AUTO;
    record->stack_copy_size = record->stack_copy_size ?: DEFAULT_STACK_COPY_SIZE;
    record->sample_fields |= PERF_SAMPLE_ADDR; /* which brings the mappings of data */
    TRY(vec_push(&record->events, "syscalls:sys_exit_futex/call-graph=no/"));
    TRY(vec_push(&record->events, "syscalls:sys_enter_futex"));
    if (!is_live || lock->is_verbose)
        return 0;
    /* Only -v shows FUTEX_WAKE, which is half of all calls. */
    return vec_push(&record->filters,
                    (struct record_filter){record->events.count, "op != 1 && op != 129"});
}

static int check_flags(const struct lock_flags *flags)
{
    const struct lock_options *lock = &flags->lock;

    if (lock->max_stack > MOST_DEPTH || (flags->skip > MOST_DEPTH && flags->skip != NOT_GIVEN))
        return failure(ERANGE, "the most for --max-stack and --stack-skip is %d", MOST_DEPTH);
    if (lock->by_thread && (lock->by_address || lock->by_name))
        return failure(EINVAL, "-t and -%c both say what a row is; give only one",
                       lock->by_name ? 'c' : 'l');
    if (lock->by_cgroup && (lock->by_thread || lock->by_address))
        return failure(EINVAL, "--lock-cgroup and -%c both say what a row is; give only one",
                       lock->by_thread ? 't' : 'l');
    if (lock->separator && (!*lock->separator || strpbrk(lock->separator, ":+.")))
        return failure(EINVAL, "-x needs a separator without :, + and ., which names contain");
    return 0;
}

static int plan_saving(const struct invocation *invocation)
{
    TRY(check_flags(invocation->options));
    return plan_recording(invocation->options, false);
}

static int run_record(const struct invocation *invocation)
{
    return record_every_hit(invocation, plan_saving);
}

static int show(struct session *session, void *context)
{
    struct lock_flags *flags = context;
    struct sink sink = flags->output ? staged_file_sink(&flags->file) : console_stderr;

    TRY(lock_run(session, &flags->lock, &sink));
    return flags->output ? staged_file_commit(&flags->file) : 0;
}

static int run_table(const struct invocation *invocation)
{
    struct lock_flags *flags = invocation->options;
    struct lock_options *lock = &flags->lock;
    struct record_options *record = &flags->command.record;
    const char **input = &flags->reading.input;
    bool has_target = invocation->words[0] || target_names_any(&record->target);

    TRY(check_flags(flags));
    if (*input && flags->is_live)
        return failure(EINVAL, "-b is for measuring, and not for a recording");
    record->target.all_cpus |= flags->is_live && !has_target;
    TRY(watch_choose_source(record, &flags->reading, invocation->words, flags->output));
    if (flags->dumps)
        return watch_dump(record, &flags->reading, invocation->words);
    lock->cgroups = flags->cgroups.list.items;
    lock->cgroup_count = flags->cgroups.list.count;
    if (!*input)
        TRY(plan_recording(flags, true));
    if (flags->output)
        TRY(staged_file_open(&flags->file, flags->output, 0666));

    /* perf's 4 are meant for the frames of its BPF program, but it takes them off a file's too. */
    lock->skips[0] = flags->skip != NOT_GIVEN ? flags->skip : *input ? PERF_STACK_SKIP : 0;
    lock->skips[1] = flags->skip != NOT_GIVEN ? flags->skip : 0;
    lock->by_address |= lock->is_report && !lock->by_thread;
    lock->is_quiet = console_is_quiet();
    lock->locks = flags->locks.list.items;
    lock->lock_count = flags->locks.list.count;
    lock->functions = flags->functions.list.items;
    lock->function_count = flags->functions.list.count;
    return recording_watch(record, &flags->reading, invocation->words, show, flags);
}

static int run_info(const struct invocation *invocation)
{
    struct lock_options *lock = &((struct lock_flags *)invocation->options)->lock;

    if (!lock->lists_threads && !lock->lists_locks)
        lock->lists_threads = lock->lists_locks = true;
    return run_table(invocation);
}

static void release_options(void *options)
{
    struct lock_flags *flags = options;

    staged_file_release(&flags->file);
    recording_options_release(&flags->command.record);
    names_release(&flags->locks);
    names_release(&flags->functions);
    names_release(&flags->cgroups);
}

#define SUBCOMMAND_MEMBERS \
    .takes_words = true, .options_size = sizeof(struct lock_flags), .release = release_options
#define USUAL_FLAGS .skip = NOT_GIVEN, .lock.entries = UINT64_MAX, .lock.max_stack = USUAL_DEPTH
#define SESSION_FLAGS_WITHOUT_K (&session_flags[1])
#define TABLE_USAGE "[FLAGS] [-- COMMAND [ARGUMENTS] | -p PIDS | -i FILE]"

static const struct command lock_record_command = {
    .name = "lock record",
    .summary = "Record the waits for locks of a command, a process or the machine",
    .usage = "[FLAGS] [--] [COMMAND [ARGUMENTS]]",
    .syntax = RECORD_SYNTAX({shared_flags, 0}, {saving_flags, 0}),
    .defaults = &(const struct lock_flags){USUAL_FLAGS},
    .add_help = record_every_hit_help,
    .run = run_record,
    SUBCOMMAND_MEMBERS,
};

static const struct command lock_contention_command = {
    .name = "lock contention",
    .summary = "Show where threads waited for locks, by caller, lock or thread",
    .usage = TABLE_USAGE,
    .syntax = {.groups = (const struct flag_group[]){{contention_flags, 0},
                                                     {table_flags, 0},
                                                     {showing_flags, 0},
                                                     {watch_input_flags, AT(reading)},
                                                     {SESSION_FLAGS_WITHOUT_K, AT(reading)},
                                                     {shared_flags, 0},
                                                     {watch_ring_flags, AT(command.record)},
                                                     {0}},
               .unsupported = "-J --inject-delay -o --lock-owner",
               .stop_at_first_word = true},
    .defaults = &(const struct lock_flags){USUAL_FLAGS, .lock.key = "wait_total",
                                           .lock.fields = "contended,wait_total,wait_max,avg_wait"},
    .run = run_table,
    SUBCOMMAND_MEMBERS,
};

static const struct command lock_report_command = {
    .name = "lock report",
    .summary = "Show how often each lock was taken and waited for",
    .usage = TABLE_USAGE,
    .syntax = {.groups = (const struct flag_group[]){{report_flags, 0},
                                                     {table_flags, 0},
                                                     {showing_flags, 0},
                                                     {watch_input_flags, AT(reading)},
                                                     {SESSION_FLAGS_WITHOUT_K, AT(reading)},
                                                     {shared_flags, 0},
                                                     {watch_ring_flags, AT(command.record)},
                                                     {0}},
               .stop_at_first_word = true},
    .defaults =
        &(const struct lock_flags){USUAL_FLAGS, .lock.is_report = true, .lock.key = "acquired",
                                   .lock.fields =
                                       "acquired,contended,avg_wait,wait_total,wait_max,wait_min"},
    .run = run_table,
    SUBCOMMAND_MEMBERS,
};

static const struct command lock_info_command = {
    .name = "lock info",
    .summary = "List the threads and the locks of a recording",
    .usage = "[FLAGS]",
    .syntax = {.groups = (const struct flag_group[]){{info_flags, 0},
                                                     {showing_flags, 0},
                                                     {watch_input_flags, AT(reading)},
                                                     {SESSION_FLAGS_WITHOUT_K, AT(reading)},
                                                     {0}}},
    .options_size = sizeof(struct lock_flags),
    .defaults = &(const struct lock_flags){USUAL_FLAGS, .lock.is_report = true,
                                           .lock.by_thread = true, .lock.types = UINT64_MAX,
                                           .lock.key = "acquired", .lock.fields = "acquired"},
    .release = release_options,
    .run = run_info,
};

static const struct command lock_script_command = {
    .name = "lock script",
    .original = &script_command,
};

const struct command lock_command = {
    .name = "lock",
    .summary = "Show which locks threads wait for, and for how long",
    .usage = "SUBCOMMAND [FLAGS]",
    .subcommands = (const struct command *const[]){&lock_record_command, &lock_contention_command,
                                                   &lock_report_command, &lock_info_command,
                                                   &lock_script_command, NULL},
};

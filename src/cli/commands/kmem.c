#include "cli/commands/kmem.h"

#include "base/parse.h"
#include "cli/commands/record.h"
#include "cli/watching.h"
#include "format/chunk.h"
#include "record/output.h"
#include "stat/totals.h"
#include "views/flamegraph/drawing.h"
#include "views/kmem/ledger.h"

#include <locale.h>

/* A sample takes the whole size of its stack copy in a ring, so the usual one lasts 3 ms. */
enum {
    LARGE_RING_SIZE = 128 << 20,
    MOST_LARGE_RINGS = 8,
};

struct kmem_flags {
    struct record_command_options command;
    struct kmem_options kmem;
    struct session_options reading;
    enum kmem_allocator last_allocator; /* as in perf, -s and -l go with what came before them */
    enum kmem_table last_table;
    const char *malloc_file;
    bool wants_stacks;
    struct names events;
    struct output output;
    struct flame_drawing drawing;
};

static int store_allocator(void *field, struct flag_use use)
{
    struct kmem_flags *flags = field;

    flags->last_allocator = (enum kmem_allocator)use.flag->on;
    flags->kmem.allocators[use.flag->on] = !use.negated;
    flags->malloc_file = use.value ?: flags->malloc_file;
    return 0;
}

static int store_table(void *field, struct flag_use use)
{
    struct kmem_flags *flags = field;

    flags->last_table = (enum kmem_table)use.flag->on;
    flags->kmem.tables[use.flag->on] = !use.negated;
    return 0;
}

static int store_for_table(void *field, struct flag_use use)
{
    struct kmem_flags *flags = field;
    enum kmem_allocator allocator = flags->last_allocator;
    enum kmem_table table = allocator == KMEM_MALLOC ? KMEM_BY_HOLDER : flags->last_table;

    return use.flag->letter == 'l' ? parse_unsigned(use.value, &flags->kmem.lines[table])
                                   : kmem_add_sort_keys(&flags->kmem.sort_keys[allocator][table],
                                                        allocator, table, use.value);
}

#define AT(member) offsetof(struct kmem_flags, member)

static const struct flag kmem_flags[] = {
    {0, "slab", VALUE_NONE, NULL, store_allocator, 0, "the kernel's objects (the default)",
     .on = KMEM_SLAB},
    {0, "page", VALUE_NONE, NULL, store_allocator, 0, "the kernel's pages", .on = KMEM_PAGE},
    {0, "malloc", VALUE_ATTACHED, "FILE", store_allocator, 0,
     "a program's malloc, from this library or program (default: libc)", .on = KMEM_MALLOC},
    {'g', NULL, VALUE_NONE, NULL, store_bool, AT(wants_stacks), "record stacks for --slab too"},
    {0, "call-graph", VALUE_REQUIRED, "MODE", store_call_graph, AT(command.record),
     "take them by auto[,SIZE], dwarf[,SIZE] or, in the kernel, fp[,DEPTH]"},
    {0},
};

static const struct flag stat_flags[] = {
    {0, "caller", VALUE_NONE, NULL, store_table, 0, "list call sites", .on = KMEM_BY_CALLER},
    {0, "alloc", VALUE_NONE, NULL, store_table, 0, "list addresses", .on = KMEM_BY_ADDRESS},
    {0, "held", VALUE_NONE, NULL, store_table, 0,
     "list call sites by what they still hold, as --malloc does", .on = KMEM_BY_HOLDER},
    {'s', "sort", VALUE_REQUIRED, "ORDER", store_for_table, 0,
     "sort the list before it by callsite, bytes or hit; --slab also by ptr,\n"
     "pingpong or frag; --page by page, order, migtype or gfp; --held by\nheld or maybe"},
    {'l', "line", VALUE_REQUIRED, "N", store_for_table, 0, "show N lines of the list before it"},
    {0, "live", VALUE_NONE, NULL, store_bool, AT(kmem.shows_live_pages),
     "with --page, leave out the pages that were freed"},
    DEBUG_MESSAGES_FLAG,
    {0, "raw-ip", VALUE_NONE, NULL, store_bool, AT(kmem.shows_raw_ips), "do not name call sites"},
    {0, "time", VALUE_REQUIRED, "START,STOP", store_string, AT(reading.selection.times),
     "only this time, in seconds"},
    {'o', "output", VALUE_REQUIRED, "FILE", store_string, AT(command.record.output),
     "also draw bytes allocated and held, in FILE.html or FILE.svg;\n"
     "any other name gets them as a recording, for report, export and diff"},
    {0, "event", VALUE_REQUIRED, "NAME", store_string, AT(drawing.event_name),
     "draw only this, as in malloc-bytes-held"},
    {0},
};

/* A free needs no stack. The globs also match the _node events of kernels before 6.1. */
static const char *const kernel_events[] = {
    [KMEM_SLAB] =
        "kmem:kmalloc*,kmem:kfree/call-graph=no,name='kmem:kfree'/,kmem:kmem_cache_alloc*,"
        "kmem:kmem_cache_free/call-graph=no,name='kmem:kmem_cache_free'/",
    [KMEM_PAGE] = "kmem:mm_page_alloc,kmem:mm_page_free/call-graph=no,name='kmem:mm_page_free'/",
};

static int plan_recording(struct kmem_flags *flags)
{
    const bool *allocators = flags->kmem.allocators;
    struct record_options *record = &flags->command.record;

    if (flags->wants_stacks || allocators[KMEM_MALLOC])
        record->call_graph = record->call_graph ?: CALL_GRAPH_AUTO;
    if (allocators[KMEM_PAGE])
        record->call_graph = record->call_graph ?: CALL_GRAPH_FRAME_POINTERS;
    if (allocators[KMEM_MALLOC] && record->call_graph == CALL_GRAPH_FRAME_POINTERS)
        return failure(EINVAL, "frame pointers miss the caller of malloc; use --call-graph auto");
    if (allocators[KMEM_MALLOC] && (record->target.tids || record->target.cpus))
        return failure(EINVAL, "-t and -C would miss the frees of other threads; use -p");
    if (allocators[KMEM_MALLOC] && record->no_inherit)
        return failure(EINVAL, "-i and --per-thread would miss the frees of other threads");
    if (record->call_graph == CALL_GRAPH_AUTO && !record->ring_size && geteuid() == 0 &&
        sysconf(_SC_NPROCESSORS_ONLN) <= MOST_LARGE_RINGS)
        record->ring_size = LARGE_RING_SIZE;
    for (size_t i = 0; i < COUNT_OF(kernel_events); i++)
        if (allocators[i])
            TRY(vec_push(&record->events, kernel_events[i]));
    if (allocators[KMEM_MALLOC])
        TRY(kmem_list_probes(flags->malloc_file ?: "libc", &flags->events));
    vec_each(event, &flags->events.list)
        TRY(vec_push(&record->events, *event));
    record->sample_cpu = true;
    return 0;
}

static struct kmem_flags *flags_of(const struct invocation *invocation)
{
    struct kmem_flags *flags = invocation->options;
    bool *allocators = flags->kmem.allocators;

    allocators[KMEM_SLAB] |= !allocators[KMEM_PAGE] && !allocators[KMEM_MALLOC];
    flags->command.record.command_line = invocation->command_line;
    return flags;
}

static int plan_saving(const struct invocation *invocation)
{
    struct kmem_flags *flags = flags_of(invocation);
    struct target_options *target = &flags->command.record.target;
    const struct flight_options *flight = &flags->command.record.flight;

    /* To perf, which has no --malloc, the command only says for how long. */
    if (started_as_perf() && !flags->kmem.allocators[KMEM_MALLOC])
        target->all_cpus |= !target_names_any(target);
    if (flight->overwrite || flight->last)
        return failure(EINVAL, "--overwrite and --last would miss the frees of busier CPUs");
    return plan_recording(flags);
}

static int run_record(const struct invocation *invocation)
{
    return record_every_hit(invocation, plan_saving);
}

/* In a recording that does not say, all CPUs are on node 0. */
static int read_nodes(struct ledger *ledger)
{
    struct totals totals = {0};
    int result = totals_read_topology(&totals, session_header(ledger->session));
    AUTO_FREE struct cpu_position *positions = totals.positions.items;

    for (size_t cpu = 0; cpu < totals.positions.count; cpu++)
        if (positions[cpu].node)
            TRY(map_put(&ledger->cpu_nodes, cpu, (uint64_t)positions[cpu].node));
    return result == -ENOMEM ? result : 0;
}

static int draw(struct kmem_flags *flags, struct ledger *ledger)
{
    struct session_options reading = *session_options(ledger->session);
    struct sink sink = staged_file_sink(&flags->output.file);
    AUTO(session) struct session *session = NULL;
    AUTO_CLOSE int fd = open_temporary_file();

    TRY(fd);
    TRY(ledger_write_bytes(ledger, fd, "a temporary file", false));
    lseek(fd, 0, SEEK_SET);
    reading.notifier = flame_drawing_begin(&flags->drawing, "allocations");
    reading.inlines = INLINE_ALWAYS;
    reading.selection.times = NULL;
    TRY(session_open_fd(&reading, fd, &session));
    TRY(flame_drawing_add(&flags->drawing, session));
    flags->drawing.weight = "bytes";
    text_add(&flags->drawing.title, "Allocations");
    TRY(flame_drawing_write(&flags->drawing, &sink));
    flame_doubts_say_rest(&flags->drawing.doubts);
    return staged_file_commit(&flags->output.file);
}

static int show(struct session *session, void *context)
{
    struct kmem_flags *flags = context;
    const char *path = flags->command.record.output;
    CLEANUP(ledger_release) struct ledger ledger = {session, &flags->kmem};

    TRY(read_nodes(&ledger));
    if (!path) {
        TRY(ledger_plan(&ledger));
        TRY(ledger_run(&ledger));
    } else if (flags->drawing.notifier) {
        TRY(draw(flags, &ledger));
    } else {
        TRY(ledger_write_bytes(&ledger, flags->output.fd, path, flags->output.is_stream));
        TRY(output_install_finished(&flags->output));
    }
    return flags->output.is_stdout ? 0 : ledger_print(&ledger, &console_stdout);
}

static int run_stat(const struct invocation *invocation)
{
    struct kmem_flags *flags = flags_of(invocation);
    struct record_options *record = &flags->command.record;
    const struct kmem_options *kmem = &flags->kmem;
    const char **input = &flags->reading.input;
    const char *path = record->output;

    TRY(watch_choose_source(record, &flags->reading, invocation->words, path));
    if (*input && flags->wants_stacks)
        return failure(EINVAL, "-g is for a command or a target, and not for a recording");
    if ((kmem->shows_live_pages || kmem->tables[KMEM_BY_ADDRESS]) && !kmem->allocators[KMEM_SLAB] &&
        !kmem->allocators[KMEM_PAGE])
        return failure(EINVAL, "--alloc and --live are for the kernel's allocators");
    flags->drawing.is_picture = path && ends_with(path, ".svg");
    if (flags->drawing.is_picture || (path && ends_with(path, ".html"))) {
        flags->drawing.notifier = &console_notifier;
        TRY(staged_file_open(&flags->output.file, path, 0666));
    } else if (flags->drawing.event_name) {
        return failure(EINVAL, "--event picks what to draw; add -o FILE.html or -o FILE.svg");
    } else if (path) {
        TRY(output_open(&flags->output, path));
    }
    flags->wants_stacks |= !!path;
    if (!*input)
        TRY(plan_recording(flags));
    setlocale(LC_NUMERIC, "");
    return recording_watch(record, &flags->reading, invocation->words, show, flags);
}

static void release_options(void *options)
{
    struct kmem_flags *flags = options;

    recording_options_release(&flags->command.record);
    names_release(&flags->events);
    output_release(&flags->output);
    flame_drawing_release(&flags->drawing);
}

static const struct kmem_flags defaults = {
    .kmem.lines = {UINT64_MAX, UINT64_MAX, UINT64_MAX},
    .last_table = KMEM_BY_ADDRESS,
};

static const struct command kmem_record_command = {
    .name = "kmem record",
    .summary = "Record the allocations and frees of a command, a process or the machine",
    .usage = "[--slab] [--page] [--malloc[=FILE]] [FLAGS] [-- COMMAND [ARGUMENTS] | -p PIDS | -a]",
    .syntax = RECORD_SYNTAX({kmem_flags, 0}),
    .takes_words = true,
    .options_size = sizeof(struct kmem_flags),
    .release = release_options,
    .add_help = record_every_hit_help,
    .run = run_record,
};

static const struct command kmem_stat_command = {
    .name = "kmem stat",
    .summary = "Sum allocations by caller or by address, and show what is still held",
    .usage = "[FLAGS] [-i FILE | -- COMMAND [ARGUMENTS] | -p PIDS | -a]",
    .syntax = {.groups = (const struct flag_group[]){{kmem_flags, 0},
                                                     {watch_ring_flags, AT(command.record)},
                                                     {stat_flags, 0},
                                                     {watch_input_flags, AT(reading)},
                                                     {target_flags, AT(command.record.target)},
                                                     {session_flags, AT(reading)},
                                                     {0}},
               .stop_at_first_word = true},
    .takes_words = true,
    .options_size = sizeof(struct kmem_flags),
    .defaults = &defaults,
    .release = release_options,
    .run = run_stat,
};

const struct command kmem_command = {
    .name = "kmem",
    .summary = "Show who allocates memory, and who still holds it",
    .usage = "SUBCOMMAND [FLAGS]",
    .subcommands = (const struct command *const[]){&kmem_record_command, &kmem_stat_command, NULL},
};

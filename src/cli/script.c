#include "views/script/script.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/header_flags.h"
#include "cli/input.h"
#include "cli/selection_flags.h"

struct script_command_options {
    struct session_options input;
    struct script_options script;
    struct header_options header;
};

static int store_fields(void *field, struct flag_use use)
{
    return field_selection_apply(field, use.value);
}

#define OPTION(member) offsetof(struct script_options, member)
#define SHOW(name, type, what)                                                                \
    {                                                                                         \
        0, "show-" name "-events", VALUE_NONE, NULL, store_bool, OPTION(shows_records[type]), \
            "also print " what                                                                \
    }

static const struct flag script_flags[] = {
    {'F', "fields", VALUE_REQUIRED, "FIELDS", store_fields, OPTION(fields),
     "the fields to print, or changes such as +pid,-period;\n"
     "a prefix of hw:, sw:, trace:, raw: or break: limits it to such events"},
    {'G', "hide-call-graph", VALUE_NONE, NULL, store_bool, OPTION(hides_stacks),
     "print the sampled address in place of its stack"},
    {0, "ns", VALUE_NONE, NULL, store_bool, OPTION(nanoseconds), "print times to the nanosecond"},
    {'D', "dump-raw-trace", VALUE_NONE, NULL, store_bool, OPTION(dumps),
     "print every record, as bytes and as fields"},
    SHOW("task", PERF_RECORD_COMM, "new, renamed and exiting threads"),
    SHOW("mmap", PERF_RECORD_MMAP, "mappings"),
    SHOW("switch", PERF_RECORD_SWITCH, "context switches"),
    SHOW("namespace", PERF_RECORD_NAMESPACES, "namespaces"),
    SHOW("lost", PERF_RECORD_LOST, "losses"),
    SHOW("round", RECORD_FINISHED_ROUND, "the ends of rounds"),
    SHOW("bpf", PERF_RECORD_KSYMBOL, "BPF programs and kernel symbols"),
    SHOW("cgroup", PERF_RECORD_CGROUP, "cgroups"),
    SHOW("text-poke", PERF_RECORD_TEXT_POKE, "changes to kernel code"),
    {0},
};

/* A flag sets one type of record, and stands for its relatives too. */
static void show_related_records(bool *shows)
{
    shows[PERF_RECORD_FORK] = shows[PERF_RECORD_EXIT] = shows[PERF_RECORD_COMM];
    shows[PERF_RECORD_MMAP2] = shows[PERF_RECORD_MMAP];
    shows[PERF_RECORD_SWITCH_CPU_WIDE] = shows[PERF_RECORD_SWITCH];
    shows[PERF_RECORD_BPF_EVENT] = shows[RECORD_BPF_METADATA] = shows[PERF_RECORD_KSYMBOL];
}

static int run_script(const struct invocation *invocation)
{
    struct script_command_options *options = invocation->options;
    AUTO(session) struct session *session = NULL;

    TRY(input_open(&options->input, &session));
    TRY(header_show(&options->header, session));
    if (options->header.shows_only_header)
        return 0;
    show_related_records(options->script.shows_records);
    return script_print(session, &options->script, console_stdout);
}

const struct command script_command = {
    .name = "script",
    .summary = "Print each sample of a recording",
    .usage = "[FLAGS]",
    .syntax = {.groups =
                   (const struct flag_group[]){
                       {script_flags, offsetof(struct script_command_options, script)},
                       {header_flags, offsetof(struct script_command_options, header)},
                       {input_flags, offsetof(struct script_command_options, input)},
                       {script_selection_flags, offsetof(struct script_command_options, input)},
                       {event_selection_flags, offsetof(struct script_command_options, input)},
                       {0}},
               .unsupported =
                   "-a --all-cpus -d --debug-mode -g --gen-script -k --vmlinux "
                   "-l --list -L --Latency -s --script --addr-range --call-ret-trace "
                   "--call-trace --deltatime --demangle-kernel --dlarg --dlfilter "
                   "--dump-unsorted-raw-trace --full-source-path --graph-function --guest-code "
                   "--guestkallsyms --guestmodules --guestmount --guestvmlinux --insn-trace "
                   "--kallsyms --list-dlfilters --max-blocks --per-event-dump "
                   "--reltime --show-kernel-path --show-on-off-events --stitch-lbr --stop-bt "
                   "--switch-off --switch-on --symfs --xed"},
    .options_size = sizeof(struct script_command_options),
    .add_help = field_selection_describe,
    .run = run_script,
};

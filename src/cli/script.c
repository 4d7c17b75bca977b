#include "views/script/script.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/input.h"

struct script_command_options {
    struct session_options input;
    struct script_options script;
};

static int store_fields(void *field, struct flag_use use)
{
    return field_selection_apply(field, use.value);
}

#define OPTION(member) offsetof(struct script_options, member)

static const struct flag script_flags[] = {
    {'F', "fields", VALUE_REQUIRED, "FIELDS", store_fields, OPTION(fields),
     "the fields to print, or changes such as +pid,-period;\n"
     "a prefix of hw:, sw:, trace:, raw: or break: limits it to such events"},
    {'G', "hide-call-graph", VALUE_NONE, NULL, store_bool, OPTION(hides_stacks),
     "print the sampled address in place of its stack"},
    {0, "ns", VALUE_NONE, NULL, store_bool, OPTION(nanoseconds), "print times to the nanosecond"},
    {0},
};

static int run_script(const struct invocation *invocation)
{
    const struct script_command_options *options = invocation->options;
    AUTO(session) struct session *session = NULL;

    TRY(input_open(&options->input, &session));
    return script_print(session, &options->script, console_stdout);
}

const struct command script_command = {
    .name = "script",
    .summary = "Print each sample of a recording",
    .usage = "[FLAGS]",
    .syntax = {.groups =
                   (const struct flag_group[]){
                       {script_flags, offsetof(struct script_command_options, script)},
                       {input_flags, offsetof(struct script_command_options, input)},
                       {0}},
               .unsupported =
                   "-a --all-cpus -c --comms -C --cpu -d --debug-mode -D --dump-raw-trace -g "
                   "--gen-script -I --show-info -k --vmlinux -l --list -L --Latency -s --script -S "
                   "--symbols --addr-range --call-ret-trace --call-trace --deltatime "
                   "--demangle-kernel --dlarg --dlfilter --dsos --dump-unsorted-raw-trace "
                   "--full-source-path --graph-function --guest-code --guestkallsyms "
                   "--guestmodules --guestmount --guestvmlinux --header --header-only "
                   "--insn-trace --itrace --kallsyms --list-dlfilters --max-blocks "
                   "--per-event-dump --pid --reltime --show-bpf-events --show-cgroup-events "
                   "--show-kernel-path --show-lost-events --show-mmap-events "
                   "--show-namespace-events --show-on-off-events --show-round-events "
                   "--show-switch-events --show-task-events --show-text-poke-events --stitch-lbr "
                   "--stop-bt --switch-off --switch-on --symfs --tid --time --xed"},
    .options_size = sizeof(struct script_command_options),
    .add_help = field_selection_describe,
    .run = run_script,
};

#include "cli/command.h"
#include "kernel/named_probes.h"

#include <inttypes.h>

#define USUAL_FUNCTIONS "!_*"
#define USUAL_VARIABLES "!__k???tab_* & !__crc_*"

struct probe_options {
    struct names add;
    struct names define;
    struct names remove;
    struct names variables;
    const char *list;
    const char *functions;
    const char *lines;
    const char *program;
    const char *vmlinux;
    const char *module;
    const char *sources;
    const char *filter;
    const char *symfs;
    uint64_t target;
    bool with_externs;
    bool with_ranges;
    bool keeps_mangled;
    bool demangles_kernel;
    bool is_bootconfig;
    bool skips_inlines;
    uint64_t most_sites;
    bool renames;
    bool is_dry;
    bool is_verbose;
    bool is_quiet;
};

static int store_name(void *field, struct flag_use use)
{
    return names_add(field, mem_strdup(use.value));
}

static int store_optional(void *field, struct flag_use use)
{
    *(const char **)field = use.value ?: "";
    return 0;
}

static int store_filter(void *field, struct flag_use use)
{
    if (use.value)
        TRY(probe_filter_check(use.value));
    return store_string(field, use);
}

#define AT(member) offsetof(struct probe_options, member)

static const struct flag probe_flags[] = {
    {'a', "add", VALUE_REQUIRED, "PROBE", store_name, AT(add),
     "add [[GROUP:]EVENT=]PLACE [[NAME=]VALUE[:TYPE]]...; a PLACE is\n"
     "FUNCTION[@SOURCE][+OFFSET|%return|:LINE], SOURCE:LINE or %MARKER"},
    {'D', "definition", VALUE_REQUIRED, "PROBE", store_name, AT(define),
     "only print its lines for tracefs"},
    {'d', "del", VALUE_REQUIRED, "GLOB", store_name, AT(remove),
     "remove the probes whose [GROUP:]EVENT matches"},
    {'l', "list", VALUE_IF_PRESENT, "GLOB", store_optional, AT(list), "list the probes"},
    {'F', "funcs", VALUE_IF_PRESENT, "GLOB", store_optional, AT(functions), "list the functions"},
    {'L', "line", VALUE_REQUIRED, "LINES", store_string, AT(lines),
     "show FUNCTION or SOURCE[:FIRST[-LAST|+COUNT]], and number the lines\nthat can be probed"},
    {'V', "vars", VALUE_REQUIRED, "PLACE", store_name, AT(variables),
     "list the variables that can be read there"},
    {0, "externs", VALUE_NONE, NULL, store_bool, AT(with_externs),
     "with -V, also those outside the function"},
    {0, "range", VALUE_NONE, NULL, store_bool, AT(with_ranges),
     "with -V, say where in the function each has a value"},
    {0, "filter", VALUE_REQUIRED, "FILTER", store_filter, AT(filter),
     "with -V or -F, only names that match, as in '(a* | b*) & !*_old'"},
    {0, "demangle", VALUE_NONE, NULL, store_inverted_bool, AT(keeps_mangled),
     "with -F, demangle a program's names (the default); --no-demangle does not"},
    {0, "demangle-kernel", VALUE_NONE, NULL, store_bool, AT(demangles_kernel),
     "with -F, demangle the kernel's names"},
    {0, "bootconfig", VALUE_NONE, NULL, store_bool, AT(is_bootconfig),
     "with -D, print lines for the kernel's boot configuration"},
    {'x', "exec", VALUE_REQUIRED, "FILE", store_string, AT(program),
     "a program or a library, in place of the kernel"},
    {'k', "vmlinux", VALUE_REQUIRED, "FILE", store_string, AT(vmlinux),
     "the kernel's debug information"},
    {'m', "module", VALUE_REQUIRED, "MODULE", store_string, AT(module),
     "a loaded module, or the path of its .ko"},
    {'s', "source", VALUE_REQUIRED, "DIR", store_string, AT(sources), "where -L finds the sources"},
    {0, "symfs", VALUE_REQUIRED, "DIR", store_string, AT(symfs),
     "look for debug files under this root; DIR,flat has them in any place"},
    {0, "target-ns", VALUE_REQUIRED, "PID", store_unsigned, AT(target),
     "find the file of -x as this process sees it, as in a container"},
    {0, "no-inlines", VALUE_NONE, NULL, store_bool, AT(skips_inlines),
     "leave out a function's inlined copies"},
    {'f', "force", VALUE_NONE, NULL, store_bool, AT(renames),
     "add a number to a name that is taken"},
    {0, "max-probes", VALUE_REQUIRED, "N", store_unsigned, AT(most_sites),
     "add none if there are more than N sites"},
    {'n', "dry-run", VALUE_NONE, NULL, store_bool, AT(is_dry),
     "only say what would be added and removed"},
    {'v', "verbose", VALUE_NONE, NULL, store_bool, AT(is_verbose),
     "also print the lines for tracefs of what is added"},
    {'q', "quiet", VALUE_NONE, NULL, store_bool, AT(is_quiet),
     "print only errors and what is asked for"},
    {0},
};

struct probe_run {
    const struct probe_options *options;
    struct executable program;
    struct probe_listing listing;
    char *symfs; /* without its layout */
    struct probe_adding added;
    struct text output;
    struct text messages; /* perf has these on standard error */
};

static void probe_run_release(struct probe_run *run)
{
    executable_release(&run->program);
    free(run->symfs);
    names_release(&run->added.definitions);
    text_release(&run->output);
    text_release(&run->messages);
}

static int remove_probes(struct probe_run *run, const char *glob)
{
    AUTO_NAMES struct names definitions = {0};

    TRY(named_probes_list(glob, &definitions));
    if (!definitions.list.count)
        return failure(ENOENT, "no probe matches; 'perk probe -l' lists them");
    if (!run->options->is_dry)
        return named_probes_remove(&definitions, &run->messages);
    text_add(&run->messages, "Would remove:\n");
    return probe_print_definitions(&definitions, &run->messages);
}

/* For -a, -D and -V. */
static int take_probe(struct probe_run *run, const char *text)
{
    CLEANUP(named_probe_release) struct named_probe named = {{&run->program}};

    named.probe.request.skips_inlines = run->options->skips_inlines;
    named.probe.request.notifier = &console_notifier;
    TRY(named_probe_parse(text, &named));
    if (!run->options->variables.list.count)
        return named_probe_add(&named, &run->added);
    text_printf(&run->output, "Available variables at %s\n", text);
    return probe_print_variables(&named.probe, &run->listing, &run->output);
}

static int for_each(struct probe_run *run, const struct names *texts,
                    int (*act)(struct probe_run *run, const char *text))
{
    vec_each(text, &texts->list) {
        int result = act(run, *text);
        if (result < 0)
            return failure_context(result, "'%.200s'", *text);
    }
    return 0;
}

static void add_lines(const struct names *definitions, struct text *text)
{
    vec_each(definition, &definitions->list)
        text_printf(text, "%s\n", *definition);
}

static int flush_messages(struct probe_run *run)
{
    return run->options->is_quiet ? 0 : sink_flush(&console_stderr, &run->messages);
}

static int announce(struct probe_run *run)
{
    const struct names *added = &run->added.definitions;
    struct text *text = &run->messages;
    bool is_one = added->list.count == 1;

    if (run->options->is_verbose)
        add_lines(added, text);
    if (run->added.is_dry) {
        text_add(text, "Would add:\n");
        return probe_print_definitions(added, text);
    }
    text_printf(text, "Added new event%s:\n", is_one ? "" : "s");
    TRY(probe_print_definitions(added, text));
    text_printf(text, "\nRecord %s with:\n\n\tperk record -e ", is_one ? "it" : "them");
    vec_each(line, &added->list)
        text_printf(text, "%s%s", line > added->list.items ? "," : "",
                    named_probe_name(*line).text);
    text_add(text, " COMMAND\n\n");
    return flush_messages(run);
}

/* Either all probes are added, or none. */
static int add_probes(struct probe_run *run)
{
    const struct names *added = &run->added.definitions;
    struct saved_failure saved = {0};
    AUTO_TEXT struct text unsaid = {0};

    failure_save(&saved, for_each(run, &run->options->add, take_probe) ?: announce(run));
    if (saved.result < 0 && added->list.count && !run->added.is_dry &&
        named_probes_remove(added, &unsaid) < 0)
        notify(&console_notifier, "%s", failure_message());
    return failure_restore(&saved);
}

static int take_symfs(struct probe_run *run, const char *text)
{
    char *folder = run->symfs = TRY_MEMORY(mem_strdup(text));
    bool is_flat = ends_with(folder, ",flat");

    if (is_flat || ends_with(folder, ",hierarchy"))
        *strrchr(folder, ',') = '\0';
    if (access(folder, R_OK) < 0)
        return failure_errno("--symfs: cannot read %s", folder);
    *(is_flat ? &run->program.options.symbol_dir : &run->program.options.symfs) = folder;
    return 0;
}

static int open_program(struct probe_run *run)
{
    const struct probe_options *options = run->options;

    if (options->symfs)
        TRY(take_symfs(run, options->symfs));
    if (!options->program)
        return executable_open_kernel(options->vmlinux, options->module, &run->program);
    if (!options->target)
        return executable_open(options->program, &run->program);

    /* The root is the process's, so a folder for debug files can only be one more place. */
    run->program.options.symbol_dir = run->symfs;
    return executable_open_in_root(format_path("/proc/%" PRIu64 "/root", options->target).text,
                                   options->program, &run->program);
}

/* Of -F's own filter and --filter, either may match. */
static int list_functions(struct probe_run *run)
{
    const struct probe_options *options = run->options;
    const char *own = *options->functions ? options->functions : NULL;
    AUTO_FREE char *either = TRY_MEMORY(mem_printf("%s | %s", own ?: "", options->filter ?: ""));

    run->listing.filter = own && options->filter ? either : own ?: options->filter ?: USUAL_FUNCTIONS;
    run->listing.demangles = options->program ? !options->keeps_mangled : options->demangles_kernel;
    return probe_print_functions(&run->program, &run->listing, &run->output);
}

static int act(struct probe_run *run)
{
    const struct probe_options *options = run->options;

    if (options->list) {
        TRY(named_probes_list(*options->list ? options->list : "*", &run->added.definitions));
        return probe_print_definitions(&run->added.definitions, &run->output);
    }
    TRY(for_each(run, &options->remove, remove_probes));
    if (options->remove.list.count && !options->add.list.count)
        return 0;
    TRY(open_program(run));
    if (options->functions)
        return list_functions(run);
    if (options->lines)
        return probe_print_lines(&run->program, options->lines,
                                 options->sources
                                     ?: options->target ? run->program.options.symfs
                                                        : NULL,
                                 &run->output);
    if (options->add.list.count)
        return add_probes(run);
    TRY(for_each(run, &options->variables, take_probe));
    TRY(for_each(run, &options->define, take_probe));
    (options->is_bootconfig ? probe_print_bootconfig : add_lines)(&run->added.definitions,
                                                                  &run->output);
    return 0;
}

static int run_probe(const struct invocation *invocation)
{
    struct probe_options *options = invocation->options;
    CLEANUP(probe_run_release) struct probe_run run = {options};
    AUTO_TEXT struct text words = {0};

    /* As in perf, the words together are one probe. */
    for (char **word = invocation->words; *word; word++)
        text_printf(&words, "%s%s", words.size ? " " : "", *word);
    if (*invocation->words)
        TRY(text_status(&words) ?: names_add(&options->add, mem_strdup(text_string(&words))));

    int actions = (options->add.list.count || options->remove.list.count) +
                  !!options->define.list.count + !!options->variables.list.count + !!options->list +
                  !!options->functions + !!options->lines;
    if (actions != 1)
        return failure(
            EINVAL, "give one of a probe to add, -d, -D, -l, -F, -L and -V; --help explains them");
    if (options->program && (options->vmlinux || options->module))
        return failure(EINVAL, "-x is for a program, and -k and -m are for the kernel");
    if (options->target && !options->program)
        return failure(EINVAL, "--target-ns is for the program of -x");
    if (options->is_bootconfig && (options->program || !options->define.list.count))
        return failure(EINVAL, "--bootconfig is for -D, and for probes in the kernel");
    if (options->filter && !options->functions && !options->variables.list.count)
        return failure(EINVAL, "--filter is for -V and -F; -l and -d take one as their value");
    if (options->is_quiet)
        console_be_quiet();

    struct saved_failure saved = {0};
    run.listing = (struct probe_listing){.filter = options->filter ?: USUAL_VARIABLES,
                                         .with_externs = options->with_externs,
                                         .with_ranges = options->with_ranges};
    run.added.renames = options->renames;
    run.added.is_dry = options->is_dry || options->define.list.count;
    run.added.most_sites = options->most_sites;
    failure_save(&saved, act(&run));
    TRY(flush_messages(&run));
    return failure_restore(&saved) ?: sink_flush(&console_stdout, &run.output);
}

static void release_probe(void *untyped)
{
    struct probe_options *options = untyped;

    names_release(&options->add);
    names_release(&options->define);
    names_release(&options->remove);
    names_release(&options->variables);
}

const struct command probe_command = {
    .name = "probe",
    .summary = "Define tracepoints at functions and lines, with their variables",
    .usage = "[FLAGS] [PROBE]",
    .syntax = {.groups = (const struct flag_group[]){{probe_flags, 0}, {0}},
               .unsupported = "--cache"},
    .takes_words = true,
    .options_size = sizeof(struct probe_options),
    .release = release_probe,
    .run = run_probe,
};

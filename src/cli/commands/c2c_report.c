#include "base/parse.h"
#include "cli/command.h"
#include "cli/flags/entry.h"
#include "cli/input.h"
#include "views/c2c/c2c.h"

struct c2c_report_options {
    struct session_options input;
    struct c2c_options report;
};

/* The index of the name that is the first `size` bytes of `word`, or -1. */
static int find_name(const char *const *names, size_t count, const char *word, size_t size)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] && strlen(names[i]) == size && memcmp(names[i], word, size) == 0)
            return (int)i;
    return -1;
}

static int store_display(void *field, struct flag_use use)
{
    static const char *const names[] = {
        [DISPLAY_TOTAL] = "tot",
        [DISPLAY_LOCAL] = "lcl",
        [DISPLAY_REMOTE] = "rmt",
        [DISPLAY_PEER] = "peer",
    };
    int index = find_name(names, COUNT_OF(names), use.value, strlen(use.value));

    if (index < 0)
        return failure(EINVAL, "'%s' is not tot, lcl, rmt or peer", use.value);
    *(enum c2c_display *)field = (enum c2c_display)index;
    return 0;
}

static int store_coalescing(void *field, struct flag_use use)
{
    static const char *const names[] = {
        [COALESCE_OFFSET] = "offset", [COALESCE_PID] = "pid", [COALESCE_TID] = "tid",
        [COALESCE_IADDR] = "iaddr",   [COALESCE_DSO] = "dso",
    };
    struct c2c_coalescing *coalescing = field;

    *coalescing = (struct c2c_coalescing){use.value};
    for (const char *word = use.value; word; word = next_list_item(word)) {
        size_t size = strcspn(word, ",");
        int index = find_name(names, COUNT_OF(names), word, size);

        if (index < 0)
            return failure(EINVAL, "'%.*s' is not pid, tid, iaddr or dso", (int)size, word);
        if (!coalescing->has[index])
            coalescing->order[coalescing->count++] = (enum c2c_field)index;
        coalescing->has[index] = true;
    }
    return 0;
}

static int store_node_info(void *field, struct flag_use use)
{
    enum c2c_node_info *info = field;

    *info = use.negated ? NODES_NAMED : MIN(*info + 1, NODES_WITH_CPUS);
    return 0;
}

/* Unlike `report`, a bare -g hides no branch. */
static int store_whole_graph(void *field, struct flag_use use)
{
    use.value = use.value ?: "graph,0,caller,function,percent";
    return store_graph(field, use);
}

#define AT(member) offsetof(struct c2c_report_options, member)

static const struct flag c2c_report_flags[] = {
    {'d', "display", VALUE_REQUIRED, "KIND", store_display, AT(report.display),
     "rank lines by tot, lcl or rmt HITMs, or by peer snoops\n(default: peer on arm64, or else "
     "tot)"},
    {'c', "coalesce", VALUE_REQUIRED, "LIST", store_coalescing, AT(report.coalescing),
     "what tells a line's rows apart beside the offset:\nany of pid, tid, iaddr and dso (iaddr)"},
    {'N', "node-info", VALUE_NONE, NULL, store_node_info, AT(report.node_info),
     "show each node's share of a row; twice, its CPUs"},
    {0, "stats", VALUE_NONE, NULL, store_bool, AT(report.only_stats), "show only the totals"},
    {0, "show-all", VALUE_NONE, NULL, store_bool, AT(report.shows_all),
     "also show the lines with under 0.1% of the snoops"},
    {0, "double-cl", VALUE_NONE, NULL, store_bool, AT(report.double_lines),
     "take adjacent lines as one, as some prefetchers do"},
    {0, "full-symbols", VALUE_NONE, NULL, store_bool, AT(report.full_symbols),
     "do not cut names and source lines to 30 columns"},
    {0, "no-source", VALUE_NONE, NULL, store_bool, AT(report.hides_source),
     "leave out the source lines"},
    {'g', "call-graph", VALUE_IF_PRESENT, "WORDS", store_whole_graph, AT(report.graph),
     "how to draw each row's call graph, as in 'perk report'"},
    {0, "no-call-graph", VALUE_NONE, NULL, store_enum, AT(report.graph.shape),
     "the same as -g none", .on = GRAPH_NONE, .off = GRAPH_TREE},
    {0, "stitch-lbr", VALUE_NONE, NULL, store_bool, AT(input.selection.stitches_calls),
     "complete a stack of --call-graph lbr from the thread's sample before"},
    ALWAYS_FLAG(0, "stdio", "print text"),
    INERT_FLAG('M', "disassembler-style", VALUE_REQUIRED, "STYLE", "the text shows no code"),
    INERT_FLAG(0, "objdump", VALUE_REQUIRED, "PROGRAM", "the text shows no code"),
    {0},
};

static int run_c2c_report(const struct invocation *invocation)
{
    struct c2c_report_options *options = invocation->options;
    AUTO(session) struct session *session = NULL;

    options->input.selection.adds_branches = options->report.graph.wants_branches;
    options->input.defers_damage = true;
    TRY(input_open(&options->input, &session));

    int result = c2c_write(session, &options->report, &console_stdout);
    return session_check_damage(session) ?: result;
}

const struct command c2c_report_command = {
    .name = "c2c report",
    .summary = "Show the contended cache lines of a recording, and who uses them",
    .usage = "[FLAGS]",
    .syntax.groups = (const struct flag_group[]){{input_flags, AT(input)},
                                                 {c2c_report_flags, 0},
                                                 {session_flags, AT(input)},
                                                 {selection_flags, AT(input)},
                                                 {0}},
    .options_size = sizeof(struct c2c_report_options),
    .defaults =
        &(const struct c2c_report_options){
            .report = {.coalescing = {"iaddr", {COALESCE_IADDR}, 1, {[COALESCE_IADDR] = true}},
                       .graph.order = ORDER_CALLEE},
        },
    .run = run_c2c_report,
};
